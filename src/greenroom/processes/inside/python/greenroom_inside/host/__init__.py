"""Holds a user's agent or callable in the project's own interpreter, and serves turns over its pipes.

    python -u .../greenroom_host.py TARGET [CONTEXT]        in the project's folder

TARGET is `module:name`, `path/file.py:name` or `path/file.py`, and CONTEXT is one of the first two. Nothing of the
project is imported before the first request. The process ends when its input does.

Each line of input is a JSON request with a `kind` and an `id`. Each message is a line of output: the character U+001E,
then a JSON object with a `kind` and the `id` of its request. A line without that character is the interpreter's own.

Requests

    load      Imports the target and runs no turn. Ends with `loaded`, `failed` or `stale`. With note_imports, the
              process notes what a spare could import ahead. A spare needs link, its GREENROOM_LINK from then on.
    preload   As the first request, it makes the process a spare, whose next is `load`. steps: the `imports` of an
              earlier `loaded`. Ends with `preloaded`. `hold` and `go_on`, which have no answer, pause and resume it.
    turn      Loads the target if need be. Ends with `done`, `failed` or `cancelled`. All fields may be left out:
              text; json (the parsed text, if it was sent as JSON); files [{name, media_type, data in base64}];
              answers [{call_id, approved, text, result, error}]; history (the parent turn's); messages (earlier
              ones, as [{role, content}]); state; user; body (more arguments for a callable); conversation_id;
              traceparent; most_model_calls.
    cancel    Its `id` is a turn's. A callable that has started cannot be cancelled: end the process.
    status    Answered within 2 s by a thread of its own, whatever the project's code does.

Messages that end a request

    loaded    framework (a name in frameworks.PACKAGES, or null for a callable); name; tools [{name, description,
              parameters}]; concurrent; sources (the project's files in use: replace the process when one changes).
              If `concurrent`, turns run side by side. Otherwise they wait in line.
              imports, if noted: [{modules, setting}], of which the last has after_load, and room for turns' modules.
    stale     The spare would not give what a cold start does, and has ended. reason; step (the one at fault, or null
              if a file has changed).
    done      sources, concurrent; imported (for that last step: modules, and deferred models as module:name)
    failed    cause; message; file and line (the innermost place in the project, or null); traceback (or null);
              name (the package, variable or type that is missing, or null); sources. The causes:
                  missing_package, missing_key, missing_context
                  not_found        the target's or context's module, file or name does not exist
                  import_error     importing the project, or making its agent, raised
                  runs_at_import   the file is a script that starts its work when imported
                  not_an_agent     the value is no agent or callable, or the file has not exactly one root agent
                  agent            the turn raised
              After a target failed to load, replace the process: the modules that did load stay as they were.
    cancelled still_running: a thread is in the project's code, and Python cannot stop a thread. Send this process
              no more turns, and end it when its others have ended.
    status    blocked_by (the id of the request that holds the main thread, or null); blocked (whether anything does);
              stacks (as text: where each thread and turn is in the project's code).

Messages during a request

    print     text: a line that this request's code wrote to sys.stdout or sys.stderr
    piece     value: what a callable yielded or returned
    worker    fields: what a callable gave to `on_worker`
    and one for each method of reply.Reply, with its arguments as fields, except that `usage` has its counts under
    `usage`, and the steps' have `step_id` and `fields`. `history` comes just before `done`, so a turn that fails has
    none. It is {"items": [...], ...}. The items start with the parent turn's, unless the agent has rewritten its past.

Output that belongs to no request, such as that of a child process or a crash, goes to standard error. What was written
there during a request is in that pipe before the request's last message is sent.

A turn hangs if it sends nothing for too long. Ask for `status` then, and show its `stacks`. If `blocked`, end the
process: `blocked_by` is at fault, and the other turns could not go on. If not, cancel that turn alone. If `status` or
`cancelled` does not come within a few seconds, end the process.
"""
