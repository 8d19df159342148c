import { fileURLToPath } from "node:url";
import react from "@vitejs/plugin-react";
import { defineConfig, type Plugin } from "vitest/config";

const server = process.env.GREENROOM_URL ?? "http://127.0.0.1:3000";
// Host and Origin both stay the page's own, so the server sees a same-origin request and still refuses any other.
const toServer = { target: server, changeOrigin: false };

// The Markdown parser's browser build decodes entities with `document`, which a worker lacks.
// The development server does not apply this, so there a long table or list shows as plain text.
const withoutDocument: Plugin = {
  name: "without-document",
  enforce: "pre",
  resolveId: (id) => (id === "decode-named-character-reference" ? fileURLToPath(import.meta.resolve(id)) : null),
};

// KaTeX lists each font in three formats. Every browser that runs the page reads the first.
const onlyWoff2: Plugin = {
  name: "only-woff2",
  enforce: "pre",
  transform: (css, id) =>
    id.endsWith("katex.min.css") ? css.replace(/,url\([^)]+\) format\("(woff|truetype)"\)/g, "") : null,
};

export default defineConfig({
  base: "./",
  plugins: [react(), onlyWoff2],
  build: {
    outDir: "../src/greenroom/server/static",
    emptyOutDir: true,
    // The page's content security policy allows no script from a data URL.
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 1500,
    rolldownOptions: {
      // Directives such as "use client" in libraries mean nothing to this app.
      onLog: (level, log, report) => (log.code === "MODULE_LEVEL_DIRECTIVE" ? undefined : report(level, log)),
    },
  },
  worker: { format: "es", plugins: () => [withoutDocument] },
  server: {
    // The second entry hands the launch token to the server, which answers with the cookie.
    // It must take no WebSocket: Vite's own, for hot reload, has a `token` too.
    proxy: { "/api/": { ...toServer, ws: true }, "^/[a-z]*\\?(.*&)?token=": toServer },
  },
  test: { include: ["src/**/*.test.{ts,tsx}"] },
});
