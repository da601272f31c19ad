import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  base: "./",
  plugins: [react()],
  build: {
    outDir: "../src/headwater/server/static",
    emptyOutDir: true,
    assetsInlineLimit: 0, // the Content-Security-Policy allows no data: URLs
    rolldownOptions: {
      onLog: (level, log, usual) => void (log.code === "MODULE_LEVEL_DIRECTIVE" || usual(level, log)),
      // The libraries load beside the page's own code, and stay in the browser's cache when it changes.
      output: {
        codeSplitting: {
          groups: [
            { name: "react", test: /node_modules[\\/](react|react-dom|scheduler)[\\/]/ },
            { name: "graph", test: /node_modules[\\/](@xyflow|@dagrejs)[\\/].*\.m?js$/ },
          ],
        },
      },
    },
    license: { fileName: "assets/licenses.txt" },
  },
  // Host must stay as the browser sent it, or the hub would take its Origin for a foreign one.
  server: { proxy: { "/api": { target: "http://127.0.0.1:8000", changeOrigin: false } } },
});
