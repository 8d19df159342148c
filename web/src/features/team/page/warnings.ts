/** What a change to a member or a token would break, to say before it is made. */
import type { Schemas } from "../../../api";

type Member = Schemas["TeamMember"];
type Token = Schemas["TokenRecord"];

const signsIn = (token: Token) => token.kind === "api" || token.kind === "identity";

/** A runner stays connected only while the owner of its token is an admin. */
export function runnersLost(member: Member, tokens: Token[], anyConnected: boolean): string {
  const own = member.role === "admin" ? tokens.filter((token) => token.user === member.name) : [];
  const names = own.filter((token) => token.kind === "runner").map((token) => token.name);
  if (names.length > 0) {
    return `The runner tokens of ${member.name} stop working: ${names.join(", ")}. To keep those runners, have another admin connect them first.`;
  }
  return anyConnected && own.some((token) => token.kind === "api")
    ? `A runner that was started with an API token of ${member.name} stops.`
    : "";
}

export function lockedOut(token: Token, tokens: Token[], members: Member[], hasSingleSignOn: boolean): string {
  const holders = tokens.filter((each) => signsIn(each) && each.id !== token.id).map((each) => each.user);
  // A used invitation carries the session that it began.
  if (!(signsIn(token) || token.used) || holders.includes(token.user)) return "";
  const admins = members.filter((member) => member.role === "admin").map((member) => member.name);
  const outcome = admins.some((admin) => holders.includes(admin))
    ? "they will need a new invitation from an admin."
    : "no admin can sign in any more, and only the server's operator can mend that. Make another token first.";
  return `It is the last token of ${token.user}: ${hasSingleSignOn ? "unless single sign-on knows them, " : ""}${outcome}`;
}
