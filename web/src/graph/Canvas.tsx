import {
  Background,
  BaseEdge,
  type Edge,
  type EdgeProps,
  Handle,
  MiniMap,
  type Node,
  type NodeProps,
  Position,
  ReactFlow,
} from "@xyflow/react";
import { Maximize, Minus, Plus } from "lucide-react";
import { useEffect, useEffectEvent, useMemo, useRef } from "react";
import { select, usePlace } from "../shell/place";
import { IconButton } from "../ui/IconButton";
import { AssetNode } from "./AssetNode";
import { FoldNode } from "./FoldNode";
import { Legend } from "./Legend";
import { type Line, LOOKS, looksOf } from "./lines";
import type { Box, Scene } from "./scene";
import { useCamera } from "./useCamera";

type BoxNode = Node<{ box: Box; scene: Scene }, "box">;
type LineEdge = Edge<{ line: Line; classes: string }, "line">;

const NODE_TYPES = {
  box: ({ data: { box, scene } }: NodeProps<BoxNode>) => (
    <>
      <Handle type="target" position={Position.Left} isConnectable={false} />
      {box.node ? <AssetNode box={box} node={box.node} scene={scene} /> : box.fold && <FoldNode {...box.fold} />}
      <Handle type="source" position={Position.Right} isConnectable={false} />
    </>
  ),
};
const EDGE_TYPES = {
  line: ({ data }: EdgeProps<LineEdge>) =>
    data && (
      <>
        {data.line.isOnRoute && <path d={data.line.path} className="halo" />}
        <BaseEdge path={data.line.path} className={data.classes} markerEnd={`url(#arrow-${data.line.look})`} />
      </>
    ),
};

function nodeOf(box: Box, scene: Scene): BoxNode {
  const { id, x, y, width, height } = box;
  const handles = [
    { type: "target" as const, position: Position.Left, x: 0, y: height / 2 },
    { type: "source" as const, position: Position.Right, x: width, y: height / 2 },
  ];
  return {
    id,
    type: "box",
    position: { x, y },
    width,
    height,
    measured: { width, height },
    handles,
    data: { box, scene },
  };
}

export function Canvas({ scene, subject, anchor }: { scene: Scene; subject: string; anchor?: string }) {
  const { node: selected, from, fold } = usePlace();
  const chosen = scene.boxes.find((box) => box.id === `${fold} ${selected}`)?.id ?? selected;
  const frame = useRef<HTMLElement>(null);
  const camera = useCamera(frame, scene, { subject, anchor, chosen });
  const nodes = useMemo(() => scene.boxes.map((box) => nodeOf(box, scene)), [scene]);
  const edges = useMemo(() => {
    return scene.lines.map((line): LineEdge => {
      const { source, target, isFaded } = line;
      const isChosen = from
        ? source === from && target === selected
        : !fold && [source, target].includes(selected ?? "");
      const classes = `line ${looksOf(line).join(" ")}${isChosen ? " chosen" : ""}${isFaded ? " faded" : ""}`;
      const id = JSON.stringify([source, target, line.sourceColumn, line.targetColumn]);
      return { id, type: "line", source, target, data: { line, classes } };
    });
  }, [scene, selected, from, fold]);

  const revealNode = (id: string | null | undefined) => camera.reveal(scene.boxes.filter((box) => box.id === id));
  const onSelected = useEffectEvent(revealNode);
  useEffect(() => onSelected(chosen), [chosen]);

  return (
    <section
      ref={frame}
      className="canvas"
      aria-label="Graph"
      onFocus={(event) => revealNode(event.target.closest(".react-flow__node")?.getAttribute("data-id"))}
    >
      <Arrowheads />
      <ReactFlow<BoxNode, LineEdge>
        nodes={nodes}
        edges={edges}
        nodeTypes={NODE_TYPES}
        edgeTypes={EDGE_TYPES}
        nodesDraggable={false}
        nodesConnectable={false}
        nodesFocusable={false}
        edgesFocusable={false}
        elementsSelectable={false}
        zoomOnDoubleClick={false}
        panActivationKeyCode={null}
        deleteKeyCode={null}
        disableKeyboardA11y
        minZoom={0.05}
        maxZoom={1.75}
        attributionPosition="top-right"
        onEdgeClick={(_, { source, target, data }) =>
          data?.line.look !== "group" && select({ from: source, node: target })
        }
        onPaneClick={() => selected && select({})}
      >
        <Background gap={20} size={1.2} />
        <MiniMap pannable zoomable nodeBorderRadius={12} style={{ width: 132, height: 80 }} />
      </ReactFlow>
      <div className="canvas-foot">
        <div className="zoom">
          <IconButton icon={Minus} label="Zoom out" onClick={camera.zoomOut} />
          <IconButton icon={Plus} label="Zoom in" onClick={camera.zoomIn} />
          <IconButton icon={Maximize} label="Fit the whole graph" onClick={camera.fit} />
        </div>
        <Legend scene={scene} />
      </div>
    </section>
  );
}

function Arrowheads() {
  return (
    <svg className="definitions" aria-hidden="true">
      {Object.keys(LOOKS).map((look) => (
        <marker
          key={look}
          id={`arrow-${look}`}
          markerUnits="userSpaceOnUse"
          markerWidth={8}
          markerHeight={8}
          refX={1}
          refY={4}
          orient="auto"
        >
          <path d="M0,0.5L7,4L0,7.5Z" className={`arrowhead ${look}`} />
        </marker>
      ))}
    </svg>
  );
}
