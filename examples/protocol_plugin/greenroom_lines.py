"""A made-up protocol: POST {"say": ...}, and get lines such as `think Hm.`, `text Hello` and `end`."""

from greenroom import Abilities, Adapter, Match, Reply, Request, TurnError


class LinesAdapter(Adapter):
    label = "Lines"
    abilities = Abilities(reasoning=True)

    async def probe(self) -> Match | None:
        about = await self.transport.json("GET", self.url)
        return Match(evidence="it says that it speaks lines") if about == {"speaks": "lines"} else None

    async def run(self, request: Request, reply: Reply) -> None:
        body = {"say": [message.text for message in request.messages], **self.agent.body}
        async with self.transport.open("POST", self.url, json=body) as response:
            async for line in response.lines():
                word, _, rest = line.partition(" ")
                if word == "think":
                    reply.reasoning(rest)
                elif word == "text":
                    reply.text(rest)
                elif word == "end":
                    return
        raise TurnError("incomplete_reply", "The agent stopped before its end line. Look at its own log.")
