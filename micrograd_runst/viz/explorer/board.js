// Draw a scene once, then bring its boxes and arrows up to date at each step.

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
  constructor(recording, scene, camera, handlers) {
    Object.assign(this, { recording, scene, camera, handlers });
    const { nodes, edges } = recording;
    const graded = scene.boxes.filter(
      (box) => box.kind === "node" && nodes.role[box.node] !== "constant",
    );
    const single = scene.arrows.filter((arrow) => edgeOf(recording, arrow) !== null);
    this.gradShare = scaleFor(graded.map((box) => nodes.grad[box.node]));
    const flowShare = scaleFor(single.map((arrow) => edges.contribution[arrow.edges[0]]));

    for (const arrow of scene.arrows) arrow.labelSize = labelSizeOf(recording, arrow);
    for (const box of scene.boxes) box.size = typeset(box.face);
    this.arrange();
    const arrows = scene.arrows.map((arrow) => drawArrow(recording, arrow, flowShare));
    this.parts = [...arrows, ...scene.boxes.map((box) => this.drawBox(box))];
    byId("world").replaceChildren(
      ...this.parts.map((part) => part.halo), // underneath, so that they hide no arrow
      ...this.parts.map((part) => part.element),
      ...arrows.map((a) => a.label),
    );
  }

  /**
   * Across or, on a phone, downwards. Where too many boxes stand side by side, they shrink to one
   * line each, and on a phone they also go on in further rows.
   */
  arrange() {
    const { scene, camera } = this;
    const isUpright = innerWidth < 700 && innerHeight > innerWidth;
    const [along, across] = isUpright ? ["y", "width"] : ["x", "height"];
    const room = camera.room(across);
    let bounds = layOut(scene, isUpright);
    if (bounds[across] > room) {
      for (const column of Map.groupBy(scene.boxes, (box) => box[along]).values()) {
        if (column.length > 2 && depthOf(column, across) > room) squeeze(column);
      }
      bounds = layOut(scene, isUpright, isUpright ? room : Infinity);
    }
    this.isUpright = isUpright;
    camera.frame(bounds, { isUpright });
  }

  /** Keep the step's boxes in view. If they are too far apart for that, bring them together. */
  show(step, chosen) {
    const pair = [step.source, step.box].filter(Boolean);
    const isApart = pair.length === 2 && !this.camera.canShow(boundsOf(pair));
    const closeUp = isApart ? this.closeUp(...pair) : null;
    this.paint(step, chosen, closeUp);
    if (pair.length) this.camera.follow(boundsOf(closeUp ? [closeUp.moved, step.box] : pair));
    else if (step.phase === "start") this.camera.toBeginning();
    else this.showEnd();
  }

  /** The end looks at the first thing that is notable or, failing that, where the pass ended. */
  showEnd() {
    const { boxes, steps } = this.scene;
    const last = steps.findLast((step) => step.box);
    const box = boxes.find(({ face }) => face.alerts.length) ?? last?.source ?? last?.box;
    if (box) this.camera.follow(boundsOf([box]));
  }

  /** Bring one box into view, where it belongs. */
  lookAt(box, step, chosen) {
    this.paint(step, chosen, null);
    this.camera.follow(boundsOf([box]));
  }

  paint(step, chosen, closeUp) {
    for (const part of this.parts) part.update(step, closeUp, chosen);
  }

  closeUp(source, box) {
    const arrows = this.scene.arrows.filter(({ from, to }) => from === source && to === box);
    const tries = [this.isUpright, !this.isUpright].map((up) =>
      sideBySide(source, box, arrows, up),
    );
    return tries.find(({ moved }) => this.camera.canShow(boundsOf([moved, box]))) ?? tries[0];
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
    const bar = svg("rect", { x: left, y: height - 6, height: 3 });
    const activate = () => (isNode ? this.handlers.onChoose(box.node) : this.handlers.onOpen(box));
    const halo = rectangle("halo", 6, { rx: 12 });
    box.element = svg(
      "g",
      {
        tabindex: 0,
        role: "button",
        "aria-label": face.name,
        onclick: (event) => event.detail < 2 && activate(), // a double click opens only one fold
        onkeydown: (event) => event.key === "Enter" && activate(),
        onfocus: () => box.element.matches(":focus-visible") && this.handlers.onFocus(box),
      },
      box.place && rectangle("frame", 0, { x: 4, y: -4 }), // a stack: there is more inside
      rectangle("frame", 0),
      face.op && rectangle("operation", -1.5, { width: left - PAD - 1.5, rx: 6 }),
      ...texts,
      bar,
    );
    const showCell = (text, { at, style }, time) => {
      const value = at(time);
      const isGrad = style === "grad";
      const unknown = style.startsWith("alert") ? "" : "not yet";
      text.textContent = isGrad ? withSign(value) : (value ?? unknown);
      text.setAttribute("class", `${style} ${isGrad || value === null ? signOf(value) : ""}`);
      if (!isGrad || !isNode) return;
      bar.setAttribute("class", `bar ${signOf(value)}`);
      bar.setAttribute("width", (width - PAD - left) * this.gradShare(value));
    };
    const update = (step, closeUp, chosen) => {
      const { x, y } = closeUp && box === step.source ? closeUp.moved : box;
      for (const part of [halo, box.element]) {
        part.setAttribute("transform", `translate(${x - width / 2} ${y - height / 2})`);
      }
      const takesPart = box === step.box || box === step.source;
      halo.classList.toggle("now", step.phase === "forward" ? box === step.box : takesPart);
      box.element.setAttribute("class", `box ${face.style}`);
      box.element.classList.toggle("aside", closeUp !== null && !takesPart);
      box.element.classList.toggle("waiting", step.time < box.computedAt);
      box.element.classList.toggle("chosen", isNode && box.node === chosen);
      const alert = face.alerts.find(({ at }) => at(step.time));
      if (alert)
        box.element.classList.add(alert.style.endsWith("wrong") ? "is-wrong" : "is-notable");
      words.forEach(({ cell }, k) => cell && showCell(texts[k], cell, step.time));
    };
    return { halo, element: box.element, update };
  }
}
