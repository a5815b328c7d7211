// Draw a scene once, then bring its boxes and arrows up to date at each step.

const TALLEST = 560; // a taller scene would be hard to read, so its boxes shrink to one line

/** The size of a number from 0 to 1, among `texts`. The square root keeps small ones visible. */
function scaleFor(texts) {
  const sizes = texts.map((text) => Math.abs(magnitude(text))).filter(Number.isFinite);
  const largest = Math.max(0, ...sizes);
  return (text) => {
    const size = Math.abs(magnitude(text ?? "0"));
    return size < largest ? Math.sqrt(size / largest) : Number(size !== 0);
  };
}

function squeeze(boxes) {
  const width = Math.max(...boxes.map((box) => typeset(box.face, { oneLine: true }).width));
  for (const box of boxes) box.size = typeset(box.face, { oneLine: true, width });
}

class Board {
  constructor(recording, scene, trail, { onChoose, onOpen }) {
    Object.assign(this, { recording, onChoose, onOpen });
    const { nodes, edges } = recording;
    const graded = scene.boxes.filter(
      (box) => box.kind === "node" && nodes.role[box.node] !== "constant",
    );
    const single = scene.arrows.filter((arrow) => this.edgeOf(arrow) !== null);
    this.gradShare = scaleFor(graded.map((box) => nodes.grad[box.node]));
    this.flowShare = scaleFor(single.map((arrow) => edges.contribution[arrow.edges[0]]));

    for (const box of scene.boxes) {
      box.face = faceOf(recording, box, trail);
      box.size = typeset(box.face);
    }
    this.bounds = layOut(scene);
    if (this.bounds.height > TALLEST) {
      for (const column of Map.groupBy(scene.boxes, (box) => box.x).values()) {
        if (column.length > 4) squeeze(column);
      }
      this.bounds = layOut(scene);
    }
    const arrows = scene.arrows.map((arrow) => this.drawArrow(arrow));
    this.parts = [...arrows, ...scene.boxes.map((box) => this.drawBox(box))];
    byId("world").replaceChildren(
      ...this.parts.map((part) => part.halo), // underneath, so that they hide no arrow
      ...this.parts.map((part) => part.element),
      ...arrows.map((a) => a.label),
    );
  }

  show(step, chosen) {
    for (const part of this.parts) part.update(step, chosen);
  }

  /** The one edge that an arrow stands for, if it has a slope worth showing. */
  edgeOf({ edges }) {
    return edges.length === 1 && !this.recording.feedsConstant(edges[0]) ? edges[0] : null;
  }

  drawBox(box) {
    const { face } = box;
    const { width, height, left, words } = box.size;
    const isNode = box.kind === "node";
    const rectangle = (name, margin, more) =>
      svg("rect", {
        class: name,
        x: -margin,
        y: -margin,
        width: width + 2 * margin,
        height: height + 2 * margin,
        rx: 7,
        ...more,
      });
    const texts = words.map(({ text, x, y, size, weight, style, anchor = "start" }) =>
      svg(
        "text",
        { x, y, class: style, "font-size": size, "font-weight": weight, "text-anchor": anchor },
        text,
      ),
    );
    const bar = svg("rect", { x: left, y: height - 7, height: 3.5 });
    const activate = () => (isNode ? this.onChoose(box.node) : this.onOpen(box));
    const transform = `translate(${box.x - width / 2} ${box.y - height / 2})`;
    const halo = rectangle("halo", 7, { rx: 12, transform });
    const element = svg(
      "g",
      {
        transform,
        tabindex: 0,
        role: "button",
        "aria-label": face.name,
        onclick: (event) => event.detail < 2 && activate(), // a double click opens only one fold
        onkeydown: (event) => event.key === "Enter" && activate(),
      },
      box.place && rectangle("frame", 0, { x: 4, y: -4 }), // a stack: there is more inside
      rectangle("frame", 0),
      face.op && rectangle("operation", -1.5, { width: left - PAD - 1.5, rx: 6 }),
      ...texts,
      bar,
    );
    const showRow = (text, { at, signed }, time) => {
      const value = at(time);
      text.textContent = signed ? withSign(value) : (value ?? "not yet");
      text.setAttribute(
        "class",
        `${signed ? "grad" : "data"} ${signed || value === null ? signOf(value) : ""}`,
      );
      if (!signed) return;
      bar.setAttribute("class", `bar ${signOf(value)}`);
      bar.setAttribute("width", (width - PAD - left) * this.gradShare(value));
    };
    const update = (step, chosen) => {
      element.setAttribute("class", `box ${face.style}`);
      const now = step.box === box || (isNode && this.isTouched(box.node, step));
      halo.classList.toggle("now", now);
      element.classList.toggle("waiting", step.time < box.computedAt);
      element.classList.toggle("chosen", isNode && box.node === chosen);
      words.forEach(({ row }, k) => row && showRow(texts[k], row, step.time));
    };
    return { halo, element, update };
  }

  isTouched(node, { phase, edges = [] }) {
    if (phase === "seed") return node === this.recording.root;
    return edges.length === 1 && this.recording.edges.operand[edges[0]] === node;
  }

  drawArrow(arrow) {
    const { recording } = this;
    const { points, edges } = arrow;
    const edge = this.edgeOf(arrow);
    const d = curveThrough(points);
    const tip = points.at(-1);
    const back = tip.x > points[0].x ? -10 : 10;
    const line = svg("path", { class: "line", d });
    const head = svg("path", { class: "head", d: `M${tip.x} ${tip.y} l${back} -5 v10 z` });
    const halo = svg("path", { class: "halo", d });
    const element = svg("g", {}, line, head);
    const words =
      edge !== null
        ? recording.edges.slope[edge]
        : edges.length > 1
          ? counted(edges.length, "edge")
          : "";
    const look =
      edge === null
        ? { class: "slope faint", "font-size": 11 }
        : { class: "slope", "font-size": 15 };
    const label = svg("text", { ...labelSpot(arrow), ...look, "text-anchor": "middle" }, words);
    const update = (step) => {
      const flow =
        edge !== null && step.time >= recording.timeOf(edge)
          ? recording.edges.contribution[edge]
          : null;
      const carries =
        step.edges?.length === 1 ? edges.includes(step.edges[0]) : step.box === arrow.to;
      const now = carries || (step.box === arrow.from && arrow.from.part);
      element.setAttribute("class", `arrow ${flow === null ? "" : signOf(flow)}`);
      halo.classList.toggle("now", Boolean(now));
      line.setAttribute("stroke-width", edges.length > 1 ? 3.5 : 1.4 + 2.6 * this.flowShare(flow));
      label.style.visibility = edge !== null && step.time < arrow.to.computedAt ? "hidden" : "";
    };
    return { halo, element, label, update };
  }
}

function curveThrough(points) {
  const pieces = points.slice(1).map(({ x, y }, k) => {
    const middle = (points[k].x + x) / 2;
    return `C${middle} ${points[k].y} ${middle} ${y} ${x} ${y}`;
  });
  return `M${points[0].x} ${points[0].y} ${pieces.join(" ")}`;
}

/** In the gap at the end where the arrows are further apart, and a little towards that end. */
function labelSpot({ points, fansOut }) {
  const [near, far] = fansOut ? [points.at(-2), points.at(-3)] : [points[1], points[2]];
  return { x: near.x + 0.45 * (far.x - near.x), y: near.y + 0.3 * (far.y - near.y) - 6 };
}
