"""An agent on the plain `openai` client, with no instrumentation. Usage: python agent.py PORT

POST {"message": "..."} gives {"output": "..."}. The client reads OPENAI_BASE_URL and OPENAI_API_KEY.
"""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from openai import OpenAI, OpenAIError

SYSTEM_PROMPT = "You are a geography tutor. Answer in one short sentence."
MODEL = os.environ.get("MODEL", "gpt-4o-mini")

client = OpenAI()


def answer(message: str) -> str:
    messages = [{"role": "system", "content": SYSTEM_PROMPT}, {"role": "user", "content": message}]
    completion = client.chat.completions.create(model=MODEL, messages=messages, max_tokens=24)
    return completion.choices[0].message.content or ""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        try:
            message = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))["message"]
            self.reply(200, {"output": answer(message)})
        except (ValueError, KeyError):
            self.reply(422, {"detail": 'Send {"message": "..."}.'})
        except OpenAIError as error:
            self.reply(502, {"detail": str(error)})

    def do_GET(self) -> None:
        self.reply(405, {"detail": "Use POST."})

    def reply(self, status: int, body: dict) -> None:
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: object) -> None:
        if self.command == "POST":
            super().log_message(format, *args)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    print(f"Listening on port {server.server_port}")
    server.serve_forever()
