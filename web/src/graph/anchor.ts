import { createContext } from "react";

/** Names the node that must stay where it is when the graph next changes. */
export const Anchor = createContext<(fqn: string) => void>(() => {});
