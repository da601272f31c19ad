import "@fontsource-variable/inter/wght.css";
import "@xyflow/react/dist/base.css";
import "./styles/theme.css";
import "./styles/controls.css";
import "./styles/shell.css";
import "./styles/pages.css";
import "./styles/table.css";
import "./styles/home.css";
import "./styles/names.css";
import "./styles/graph.css";
import "./styles/routes.css";
import "./styles/panel.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { cache } from "./api/queries";
import { App } from "./shell/App";
import { applySavedTheme } from "./shell/theme";

applySavedTheme();
// Nodes are sized by measuring their text, which takes the font.
await document.fonts.load('600 13px "Inter Variable"').catch(() => []);
createRoot(document.getElementById("root") as HTMLElement).render(
  <QueryClientProvider client={cache}>
    <App />
  </QueryClientProvider>,
);
