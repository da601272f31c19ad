import { X } from "lucide-react";
import { change, UNSELECTED, usePlace } from "../shell/place";
import { joinedTo } from "./lines";
import type { Box, Scene } from "./scene";

/** Takes an added asset off the graph again, with all that was added or opened by way of it. */
export function TakeOff({ box, scene }: { box: Box; scene: Scene }) {
  const place = usePlace();
  if (!box.isAdded) return null;

  function takeOff() {
    const root = scene.boxes.find((each) => each.isRoot)?.id ?? "";
    const [before, after] = ["", box.id].map((without) => joinedTo(root, scene.lines, without));
    const stays = (fqn: string) => fqn !== box.id && (after?.has(fqn) || !before?.has(fqn));
    const [show, upstream, downstream, open] = [place.show, place.upstream, place.downstream, place.open].map((list) =>
      list?.filter(stays),
    );
    const isSelected = [place.node, place.from].some((fqn) => fqn && !stays(fqn));
    change({ show, upstream, downstream, open, ...(isSelected && UNSELECTED) });
  }

  const label = `Take ${box.name} off the graph`;
  return (
    <button type="button" className="take-off" aria-label={label} title={label} onClick={takeOff}>
      <X aria-hidden />
    </button>
  );
}
