import { createContext } from "react";

/** Names the node that must stay where it is on the screen when the graph next changes. */
export const Anchor = createContext<(fqn: string) => void>(() => {});
