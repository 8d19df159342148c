export { McpServersEditor, ToolAuthorizations } from "./OnDemand";
