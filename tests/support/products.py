"""Frames in the form that n8n, Flowise and Dify send them."""

import json

from tests.support.fake_agent import Play, sse


def n8n_stream(*chunks):
    """Each chunk is (type, node, content)."""
    lines = [{"type": kind, "content": content, "metadata": {"nodeName": node}} for kind, node, content in chunks]
    return Play([json.dumps(line) + "\n" for line in lines], 200, {"Content-Type": "application/json"})


def flowise_stream(*events):
    """Each event is (name, data)."""
    frames = [{"event": name, "data": data} for name, data in (*events, ("end", "[DONE]"))]
    return Play([f"message:\ndata:{json.dumps(frame)}\n\n" for frame in frames])


def flowise_node(kind, label, status="FINISHED", **output):
    data = {"name": f"{kind}Agentflow", "input": {}, "output": output}
    return {"nodeId": f"{kind}Agentflow_{label}", "nodeLabel": label, "status": status, "data": data}


def flowise_run(nodes, *events):
    """The events of the last of `nodes`, which are all that have run."""
    about = {key: nodes[-1][key] for key in ("nodeId", "nodeLabel", "status")}
    started = ("nextAgentFlow", {**about, "status": "INPROGRESS"})
    return [started, *events, ("nextAgentFlow", about), ("agentFlowExecutedData", nodes)]


def flowise_action(node, **given):
    return {"id": "a", "data": {"nodeId": node["nodeId"], "nodeLabel": node["nodeLabel"], "input": given}}


def dify_event(kind, **fields):
    return {"event": kind, "task_id": "t", "conversation_id": "c", **fields}


def dify_node(name, kind, **finished):
    node = {"id": f"run-{name}", "node_id": name, "title": name, "node_type": kind}
    return [dify_event("node_started", data=node), dify_event("node_finished", data={**node, **finished})]


def dify_stream(*events):
    return Play(["event: ping\n\n", *map(sse, events)])
