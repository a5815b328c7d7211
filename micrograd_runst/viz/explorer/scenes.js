// A scene is what one open place shows: its boxes, the arrows between them, and its steps.
//
// A place is a fold, or some of the terms of one node: { node, from, to }.
// A box is a node, a fold, a product, or several terms. If it can be opened, it has a `place`.

const MOST_BOXES = 12;
const MOST_SHOWN_SINGLY = 4;

function sceneOf(recording, trail) {
  const place = trail.at(-1);
  const scene = place.parts ? foldScene(recording, trail) : termsScene(recording, place);
  for (const box of scene.boxes) box.face = faceOf(recording, box, trail);
  return { ...scene, steps: stepsOf(recording, scene) };
}

function nodeBox(recording, node, { outside = false } = {}) {
  const terms = recording.termCount(node);
  const opens = recording.nodes.products[node].length > 0 || terms > MOST_BOXES;
  return {
    kind: "node",
    node,
    edges: outside ? [] : recording.edgesOf(node),
    computedAt: recording.computedAt[node],
    outside,
    place: opens && !outside ? termsPlace(recording, node, 0, terms) : null,
  };
}

function foldBox(recording, fold, { outside = false } = {}) {
  const edges = recording.edgesOf(fold.start, fold.stop);
  const computedAt = edges.length ? recording.computedAt[recording.consumer[edges[0]]] : 0;
  return { kind: "fold", ...fold, edges: outside ? [] : edges, computedAt, outside, place: fold };
}

function termsPlace(recording, node, from, to) {
  const noun = recording.nodes.products[node].length > from ? "product" : "term";
  const last =
    noun === "product" ? Math.min(to, recording.nodes.products[node].length) - 1 : to - 1;
  let title = last > from ? `${noun}s ${from} to ${last}` : `${noun} ${from}`;
  if (to - from === recording.termCount(node)) title = recording.name(node);
  return { node, from, to, title };
}

function foldScene(recording, trail) {
  const fold = trail.at(-1);
  const { consumer, edges } = recording;
  const inside = (node) => fold.start <= node && node < fold.stop;
  const boxOf = new Map();
  const { role, data } = recording.nodes;
  const equal = Map.groupBy(fold.parts, (part) => (role[part] === "constant" ? data[part] : part));
  const boxes = fold.parts.map((part) => {
    const copies = equal.get(data[part])?.includes(part) ? equal.get(data[part]) : [];
    const isOneOfMany = copies.length > MOST_SHOWN_SINGLY; // such constants share one box
    let box = part.parts ? foldBox(recording, part) : nodeBox(recording, part);
    if (isOneOfMany) box = boxOf.get(copies[0]) ?? { ...box, copies: copies.length };
    for (const node of part.parts ? range(part.start, part.stop) : [part]) boxOf.set(node, box);
    return box;
  });
  const own = recording.edgesOf(fold.start, fold.stop);
  const leaving = range(fold.start, fold.stop)
    .flatMap((node) => recording.uses[node])
    .filter((edge) => !inside(consumer[edge]));
  const sources = neighbours(
    recording,
    trail,
    own.map((e) => edges.operand[e]).filter((n) => !inside(n)),
  );
  const targets = neighbours(
    recording,
    trail,
    leaving.map((edge) => consumer[edge]),
  );
  const arrows = bundled([...own, ...leaving], (edge) => [
    boxOf.get(edges.operand[edge]) ?? sources.get(edges.operand[edge]),
    boxOf.get(consumer[edge]) ?? targets.get(consumer[edge]),
  ]);
  return { boxes: [...new Set([...sources.values(), ...boxes, ...targets.values()])], arrows };
}

/** A box for each of `nodes`, which lie outside the open fold: few as they are, many by fold. */
function neighbours(recording, trail, nodes) {
  const groups = Map.groupBy(
    [...new Set(nodes)].sort((a, b) => a - b),
    (node) => recording.foldsAround(node).find((fold) => !trail.includes(fold)) ?? node,
  );
  const boxOf = new Map();
  for (const [fold, members] of groups) {
    const shared = members.length > 2 && foldBox(recording, fold, { outside: true });
    for (const node of members)
      boxOf.set(node, shared || nodeBox(recording, node, { outside: true }));
  }
  return boxOf;
}

function termsScene(recording, { node, from, to }) {
  const products = recording.nodes.products[node];
  const sum = { ...nodeBox(recording, node), edges: [], place: null };
  const operands = new Map();
  const boxes = [];
  const arrows = [];
  const wire = (edges, target) => {
    for (const edge of edges) {
      const operand = recording.edges.operand[edge];
      if (!operands.has(operand))
        operands.set(operand, nodeBox(recording, operand, { outside: true }));
      arrows.push({ from: operands.get(operand), to: target, edges: [edge] });
    }
  };
  let size = 1;
  while (to - from > size * MOST_BOXES) size *= 10;
  for (let start = from; start < to; start += size) {
    const stop = Math.min(start + size, to);
    const edges = recording.edgesOfTerms(node, start, stop);
    if (edges.length === 1) {
      sum.edges.push(...edges);
      wire(edges, sum);
      continue;
    }
    const place = termsPlace(recording, node, start, stop);
    const common = {
      edges,
      computedAt: sum.computedAt,
      part: true,
      place: to - from > 1 ? place : null,
    };
    const isProduct = stop - start === 1;
    const box = isProduct
      ? { kind: "product", node, title: place.title, data: products[start], ...common }
      : {
          kind: "fold",
          title: place.title,
          lines: [`hides ${counted(edges.length, "edge")}`],
          ...common,
        };
    if (isProduct && to - from <= MOST_SHOWN_SINGLY) wire(edges, box);
    boxes.push(box);
    arrows.push({ from: box, to: sum, edges: [] });
  }
  const feedsSum = (box) => arrows.some((arrow) => arrow.from === box && arrow.to === sum);
  const { true: late = [], false: early = [] } = Object.groupBy(operands.values(), feedsSum);
  return { boxes: [...early, ...boxes, ...late, sum], arrows };
}

/** One arrow for each pair of boxes. `x * x` keeps its two. */
function bundled(edges, boxesOf) {
  const bundles = new Map();
  for (const edge of edges) {
    const [from, to] = boxesOf(edge);
    if (from === to) continue;
    if (!bundles.has(from)) bundles.set(from, new Map());
    if (!bundles.get(from).has(to)) bundles.get(from).set(to, { from, to, edges: [] });
    bundles.get(from).get(to).edges.push(edge);
  }
  const arrows = [...bundles.values()].flatMap((byTarget) => [...byTarget.values()]);
  return arrows.flatMap((arrow) => {
    const apart =
      arrow.edges.length === 2 && arrow.from.kind === "node" && arrow.to.kind === "node";
    return apart ? arrow.edges.map((edge) => ({ ...arrow, edges: [edge] })) : [arrow];
  });
}

/**
 * The moments at which this scene stops. Like a debugger, it steps over what is closed.
 *
 * A step lasts from `since` to `time`. It works on a `box`, which takes numbers from its `sources`
 * or sends gradients back to them along `edges`. The main one is its `source`: what was computed
 * before, such as the last time step, and only failing that an input or a weight.
 */
function stepsOf(recording, { boxes, arrows }) {
  const root = boxes.find((box) => box.node === recording.root || box.stop > recording.root);
  const steps = [
    { phase: "start", since: 0, time: 0 },
    { phase: "end", since: recording.endTime, time: recording.endTime },
  ];
  if (root)
    steps.push({ phase: "seed", since: recording.seedTime, time: recording.seedTime, box: root });
  for (const box of boxes.filter((box) => !box.outside)) {
    const edges = box.edges.filter((edge) => !recording.feedsConstant(edge));
    const into = arrows.filter((arrow) => arrow.to === box);
    const sourceOf = new Map(
      into.flatMap((arrow) => arrow.edges.map((edge) => [edge, arrow.from])),
    );
    if (box.computedAt && !box.part) {
      const since = recording.computedAt[recording.consumer[box.edges.at(-1)]] ?? box.computedAt;
      const ends = endsOf(recording, edges, sourceOf);
      steps.push({ phase: "forward", since, time: box.computedAt, box, ...ends });
    }
    for (const group of inSteps(box, edges, sourceOf)) {
      const [since, time] = [group[0], group.at(-1)].map((each) => recording.timeOf(each));
      const ends = endsOf(recording, group, sourceOf);
      steps.push({ phase: "backward", since, time, box, edges: group, ...ends });
    }
  }
  return steps.sort((a, b) => a.time - b.time);
}

/** An edge gets a step of its own if it has an arrow of its own, or nearly so. */
function inSteps(box, edges, sourceOf) {
  const hidden = edges.filter((edge) => sourceOf.get(edge)?.kind !== "node");
  const isSingly =
    box.kind !== "fold" &&
    edges.length <= MOST_BOXES &&
    hidden.length <= 2 &&
    edges.every((edge) => sourceOf.has(edge));
  return isSingly || !edges.length ? edges.map((edge) => [edge]) : [edges];
}

/** The boxes at the far ends of `edges`, the main one first, with an edge to it and its nodes. */
function endsOf(recording, edges, sourceOf) {
  const { operand } = recording.edges;
  const bySource = Map.groupBy(
    edges.filter((edge) => sourceOf.has(edge)),
    (edge) => sourceOf.get(edge),
  );
  const rank = (source) => {
    const node = operand[bySource.get(source)[0]];
    return recording.computedAt[node] || -(recording.nodes.role[node] === "parameter");
  };
  const sources = [...bySource.keys()].sort((a, b) => rank(b) - rank(a));
  const main = bySource.get(sources[0]) ?? [];
  return { sources, source: sources[0], edge: main[0], sent: main.map((edge) => operand[edge]) };
}
