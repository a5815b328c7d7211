// Draw an arrow. Its slope is in plain ink. The contribution that went back along it has its colour.

/** The one edge that an arrow stands for, if it has a slope worth showing. */
function edgeOf(recording, { edges }) {
  return edges.length === 1 && !recording.feedsConstant(edges[0]) ? edges[0] : null;
}

/** The room that an arrow's words need, or null if it has none. */
function labelSizeOf(recording, arrow) {
  const { slope, contribution, faults } = recording.edges;
  const edge = edgeOf(recording, arrow);
  const words = edge === null ? [] : [`× ${slope[edge]}`, withSign(contribution[edge])];
  if (arrow.edges.some((each) => each in faults)) words.push("wrong");
  const width = Math.max(...words.map((text) => widthOf(text, SMALLEST_TEXT, "bold"))) + 6;
  return words.length ? { width, height: LABEL.height } : null;
}

function drawArrow(recording, arrow, flowShare) {
  const { edges } = arrow;
  const edge = edgeOf(recording, arrow);
  const [line, head, halo] = ["line", "head", "halo"].map((name) => svg("path", { class: name }));
  const element = svg("g", {}, line, head);
  const [slope, sent] = [labelLine(-11), labelLine(22)]; // a level arrow runs between them
  const look = { class: "label", "font-size": SMALLEST_TEXT, "text-anchor": "middle" };
  const label = svg("g", look, ...slope.elements, ...sent.elements);
  const isWrong = edges.some((each) => each in recording.edges.faults);

  function place({ points, spot, isUpright }) {
    const tip = points.at(-1);
    const along = isUpright ? "y" : "x";
    const back = tip[along] > points[0][along] ? -10 : 10;
    const barb = isUpright ? `l-5 ${back} h10` : `l${back} -5 v10`;
    for (const path of [line, halo]) path.setAttribute("d", curveThrough(points, isUpright));
    head.setAttribute("d", `M${tip.x} ${tip.y} ${barb} z`);
    label.setAttribute("transform", `translate(${spot.x} ${spot.y})`);
  }

  function update(step, closeUp) {
    const route = closeUp?.routes.get(arrow);
    place(route ?? arrow);
    const hasPassed = edge !== null && step.time >= recording.timeOf(edge);
    const flow = hasPassed ? recording.edges.contribution[edge] : null;
    const isSingle = step.edges?.length === 1;
    const carries = isSingle
      ? edges.includes(step.edge)
      : step.box === arrow.to && step.phase !== "seed";
    const isNow = carries || (step.box === arrow.from && arrow.from.part === true);
    element.setAttribute("class", `arrow ${isWrong ? "wrong" : hasPassed ? signOf(flow) : ""}`);
    element.classList.toggle("shared", edges.length > 1 && arrow.from.role === "parameter");
    halo.classList.toggle("now", isNow);
    line.setAttribute("stroke-width", edges.length > 1 ? 3.5 : 1.4 + 2.6 * flowShare(flow));
    const isKnown = edge !== null && step.time >= arrow.to.computedAt;
    const hasRoom = !arrow.isCrowded || (isNow && isSingle);
    slope.write(isKnown && hasRoom ? `× ${recording.edges.slope[edge]}` : "", "slope");
    if (isWrong && hasRoom) sent.write("wrong", "sent wrong");
    else sent.write(hasPassed && hasRoom ? withSign(flow) : "", `sent ${signOf(flow)}`);
    if (isNow && arrow.isCrowded) label.parentNode.append(label); // on top of the others
    for (const part of [element, label, halo]) part.classList.toggle("aside", !!closeUp && !route);
  }
  return { halo, element, label, update };
}

/** On a patch of paper, because a dash beside a number would read as a minus. */
function labelLine(y) {
  const [patch, text] = [svg("rect", { y: y - 13, height: 16, rx: 5 }), svg("text", { y })];
  function write(words, style) {
    const width = words ? widthOf(words, SMALLEST_TEXT, "bold") + 6 : 0;
    filled(patch, { x: -width / 2, width }, []);
    filled(text, { class: style }, []).textContent = words;
  }
  return { elements: [patch, text], write };
}

function curveThrough(points, isUpright) {
  const pieces = points.slice(1).map(({ x, y }, k) => {
    const from = points[k];
    const [midX, midY] = [(from.x + x) / 2, (from.y + y) / 2];
    const handles = isUpright ? [from.x, midY, x, midY] : [midX, from.y, midX, y];
    return `C${handles.join(" ")} ${x} ${y}`;
  });
  return `M${points[0].x} ${points[0].y} ${pieces.join(" ")}`;
}
