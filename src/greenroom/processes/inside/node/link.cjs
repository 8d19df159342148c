// Messages to Greenroom. Each has a plain socket of its own, so no proxy setting or patched client sees it.

const { connect } = require("node:net");

const LINK = process.env.GREENROOM_LINK;
let isRequired = process.env.GREENROOM_LINK_REQUIRED === "1";
const UNANSWERED = "Greenroom did not answer, so a mocked or replayed call might have really run. Try again.";
// The other answers may wait for a delay or for a person.
const TIMEOUTS_MS = { hello: 2000, "turn-begin": 10000 };

/** Greenroom's answer. Without one it is {}, or in a replay, and once a reply has been held, a refusal of the call. */
async function ask(kind, message) {
  try {
    const response = await exchange(kind, JSON.stringify(message));
    if (response.split(" ", 2)[1] !== "200") throw new Error(response);
    const answer = { ...JSON.parse(response.slice(response.indexOf("\r\n\r\n"))) };
    isRequired ||= Boolean(answer.hold);
    return answer;
  } catch {
    return isRequired && kind.startsWith("model-") ? { fail: UNANSWERED } : {};
  }
}

function exchange(kind, body) {
  return new Promise((resolve, reject) => {
    const url = new URL(`${LINK.replace(/\/$/, "")}/${kind}`);
    const socket = connect(Number(url.port), url.hostname.replace(/[[\]]/g, ""));
    const pieces = [];
    // Nothing is sent while the program loads its modules, so that time must not count.
    socket.once("connect", () => socket.setTimeout(TIMEOUTS_MS[kind] ?? 0));
    socket.once("timeout", () => socket.destroy(new Error("Greenroom did not answer.")));
    socket.on("data", (piece) => pieces.push(piece));
    socket.on("end", () => resolve(Buffer.concat(pieces).toString()));
    socket.on("error", reject);
    socket.write(
      `POST ${url.pathname} HTTP/1.1\r\nHost: ${url.host}\r\nConnection: close\r\n` +
        `Content-Type: application/json\r\nContent-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`,
    );
  });
}

module.exports = { ask };
