// One model call, whichever client makes it: ask Greenroom, obey, and report the reply.
//
// A request is `{ method, url, headers, body }`. A client's module supplies `send(request)`, which makes the real request
// and gives a reply: `{ status, headers, pieces, close, response, decompressed }`. `response` is the client's own.

const { AsyncLocalStorage } = require("node:async_hooks");
const { ask } = require("./link.cjs");
const { headerObject } = require("./model-apis.cjs");
const { ReplyCopy } = require("./reply-copy.cjs");
const { current } = require("./turns.cjs");

const CLOSED_EARLY = "The agent stopped reading before the reply ended.";
const FRAMING = ["content-length", "transfer-encoding"];

/** Set while a call is really sent, so that a client under another does not report it again. */
const sending = new AsyncLocalStorage();

/** Greenroom does not allow the call. Clients know this code as a failure to connect. */
class Refused extends Error {
  code = "ECONNREFUSED";
}

async function call(asked, send, signal) {
  const id = require("node:crypto").randomBytes(8).toString("hex");
  let request = asked;
  const begun = ask("model-begin", { ...asked, id, traceparent: current(), at: now(), body: base64(asked.body) });
  let order = await unlessAborted(begun, signal).catch((error) => {
    begun.then(() => new Report(id).end(error));
    throw error;
  });
  const { hold, hold_429 } = order;
  while (!order.answer) {
    if ("fail" in order) throw new Refused(order.fail);
    request = changed(request, order);
    const report = new Report(id);
    const pieces = [];
    let reply;
    let failure;
    let held = hold;
    try {
      reply = report.replied(await sending.run(true, send, request));
      held ||= hold_429 && reply.status === 429;
      if (!held) return watched(reply, report);
      for await (const piece of reply.pieces) {
        await report.copy.add(piece);
        pieces.push(piece);
      }
    } catch (error) {
      failure = error;
    }
    order = await report.end(failure);
    if (!held || !(order.again || order.answer || order.fail)) {
      if (!reply) throw failure;
      return { ...reply, pieces: replayed(pieces, failure), close() {} };
    }
    order = order.again ?? order;
  }
  const { status, headers, pieces } = order.answer;
  return {
    status,
    headers: without(headerObject(headers), [...FRAMING, "content-encoding"]),
    pieces: replayed(pieces.map((piece) => Buffer.from(piece, "base64"))),
    close() {},
  };
}

function unlessAborted(promise, signal) {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
    promise.then(resolve).then(() => signal?.removeEventListener("abort", abort));
  });
}

/** The same object, unless Greenroom gave another body or address. */
function changed(request, change) {
  if (change.body === undefined && !change.url) return request;
  const body = change.body === undefined ? request.body : Buffer.from(change.body, "base64");
  const url = change.url ?? request.url;
  const stale = new URL(url).host === new URL(request.url).host ? FRAMING : [...FRAMING, "host"];
  return { ...request, url, body, headers: { ...without(request.headers, stale), "content-length": `${body.length}` } };
}

async function* replayed(pieces, failure) {
  yield* pieces;
  if (failure) throw failure;
}

/** The reply is read as it comes, so it is reported even if the agent drops it unread. */
function watched(reply, report) {
  const waiting = [];
  let wake = () => {};
  const pass = (step) => {
    waiting.push(step);
    wake();
  };
  async function read() {
    for await (const piece of reply.pieces) {
      if (!report.ending && (await report.copy.add(piece))) report.end();
      await report.ending;
      pass({ piece });
    }
  }
  read().then(
    () => report.end().then(() => pass({})),
    (failure) => report.end(failure).then(() => pass({ failure })),
  );
  async function* pieces() {
    while (true) {
      if (waiting.length === 0) {
        await new Promise((resolve) => {
          wake = resolve;
        });
      }
      for (const { piece, failure } of waiting.splice(0)) {
        if (failure) throw failure;
        if (!piece) return;
        yield piece;
      }
    }
  }
  function close() {
    const ending = report.end(CLOSED_EARLY);
    reply.close();
    return ending;
  }
  return { ...reply, pieces: pieces(), close };
}

class Report {
  copy = new ReplyCopy({});
  ending;
  #reply = { status: null, headers: {} };

  constructor(id) {
    this.id = id;
  }

  replied(reply) {
    this.#reply = reply;
    this.copy = new ReplyCopy(reply.decompressed && reply.headers["content-encoding"] ? {} : reply.headers);
    return reply;
  }

  /** Only the first end counts. */
  end(error) {
    this.ending ??= ask("model-end", {
      id: this.id,
      at: now(),
      status: this.#reply.status,
      headers: this.#reply.headers,
      body: base64(this.copy.body),
      first_byte_at: this.copy.firstByteAt,
      error: error ? [error, error.cause].filter(Boolean).join(": ") : this.copy.error,
      cut: this.copy.cut,
    });
    return this.ending;
  }
}

const now = () => Date.now() / 1000;
const base64 = (bytes) => bytes.toString("base64");
const without = (headers, names) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !names.includes(name)));

module.exports = { call, sending, without, Refused };
