// The story of the current step, under the picture: a sentence, its sums, and what is notable.
//
// A sentence calls things what their boxes call them. A node inside a closed fold is named only in
// a remark, where its name is a link that opens the way to it.

const MOST_TERMS = 6;

const bold = (text) => html("b", {}, shortened(text, 48));
const called = (box) => bold(box.face.title);

function term(text, caption, style = "") {
  const parts = [html("b", { class: style }, text), html("small", {}, shortened(caption, 44))];
  return html("span", { class: "term" }, ...parts);
}

const signedTerm = (text, caption) => term(text, caption, signOf(text));

function equation(...parts) {
  const spaced = parts.map((part) =>
    typeof part === "string" ? html("span", {}, ` ${part} `) : part,
  );
  return html("div", { class: "equation" }, ...spaced);
}

/** "a", "a and b", "a, b and c", "a, b and 5 more boxes". */
function listed(boxes) {
  const names = boxes.map(called);
  if (names.length > 3) names.splice(2, Infinity, `${names.length - 2} more boxes`);
  return names.flatMap((name, k) => [k && (k === names.length - 1 ? " and " : ", "), name]);
}

function tellStory(recording, scene, step, onVisit) {
  const { phase, words, sums = [] } = STORIES[step.phase](recording, step, scene);
  byId("story").replaceChildren(
    html("p", {}, html("span", { class: "phase" }, phase), " ", ...words),
    ...remarksOn(recording, step, onVisit),
    html("div", { class: "sums" }, ...sums),
  );
}

const STORIES = {
  start: () => ({
    phase: "Start",
    words: [
      "Only the inputs and weights have numbers so far. Press Play or → to compute the rest. ",
      "Click any box to look closer.",
    ],
  }),

  forward: (recording, step) => ({
    phase: "Forward",
    ...(step.box.kind === "fold" ? computingFold : computingNode)(recording, step),
  }),

  seed: (recording, { box }) => ({
    phase: "Backward",
    words: [
      ...(box.kind === "fold" && box.title !== recording.name(recording.root)
        ? ["The result of ", called(box)]
        : [called(box)]),
      " moves exactly as fast as itself, so its gradient is 1.",
    ],
    sums: [equation(signedTerm(recording.nodes.grad[recording.root], "its grad"))],
  }),

  backward(recording, step) {
    const isFold = step.box.kind === "fold" && !step.box.part;
    const story = isFold ? throughFold : step.edges.length > 1 ? alongMany : alongOne;
    return { phase: "Backward", ...story(recording, step) };
  },

  end: (recording, step, scene) => ({
    phase: "Done",
    words: [
      "Each grad now says how fast ",
      recording.shortName(recording.root) ? bold(recording.name(recording.root)) : "the result",
      " moves with that node. Click a box to see why.",
    ],
    sums: finalGradients(recording, scene),
  }),
};

function computingNode(recording, { box }) {
  const { data, purpose } = recording.nodes;
  const words = purpose[box.node]
    ? [`. ${purpose[box.node]}`]
    : [", and note its local slopes on the arrows into it."];
  return {
    words: ["Compute ", called(box), ...words],
    sums: [
      equation(term(recording.working(box.node), ""), "=", term(data[box.node], box.face.title)),
    ],
  };
}

function computingFold(recording, { box, sources }) {
  const { data } = recording.nodes;
  const results = box.results.map((node) => term(data[node], recording.shortName(node)));
  const more = box.resultCount > results.length ? ["…"] : [];
  return {
    words: [
      "Compute ",
      called(box),
      ...(sources.length ? [" from ", ...listed(sources)] : []),
      `. It gives ${counted(box.resultCount, "number")}. Open the box to see how.`,
    ],
    sums: [...results, ...more].map((part) => equation(part)),
  };
}

function chainRule(recording, edge, caption = "contribution") {
  const { slope, contribution } = recording.edges;
  return equation(
    signedTerm(recording.nodes.grad[recording.consumer[edge]], "upstream"),
    "×",
    term(slope[edge], "local slope"),
    "=",
    signedTerm(contribution[edge], caption),
  );
}

/** Why an edge's slope is what it is, for the operations where a few words can say. */
function reasonFor(recording, edge) {
  const node = recording.consumer[edge];
  const { op, grad, pairs } = recording.nodes;
  const place = edge - recording.firstEdge[node];
  if (grad[node] === "0") return "It is 0 here, so nothing is added.";
  if (op[node] === "×" || place < 2 * pairs[node])
    return "The slope for one factor is the other factor.";
  if (["+", "sum", "dot"].includes(op[node])) return "A sum passes it on unchanged.";
  if (op[node] === "−")
    return `A difference passes it on ${place ? "with its sign turned" : "unchanged"} to that side.`;
  return "";
}

function alongOne(recording, { box, source, edge }) {
  const { operand, contribution, total } = recording.edges;
  const to = operand[edge];
  const before = recording.gradAt(to, recording.timeOf(edge) - 1);
  const waiting = recording.uses[to].filter((use) => use > edge).length;
  const inFold = `${recording.shortName(to) || "a number"} in `;
  const caption = waiting ? `${waiting.toLocaleString("en")} to come` : "complete";
  return {
    words: [
      ...["The gradient goes from ", called(box), " to ", source.kind === "fold" && inFold],
      called(source),
      before !== null && ", which has several uses, so it adds to what is there",
      `. ${reasonFor(recording, edge)}`,
    ],
    sums: [
      chainRule(recording, edge),
      equation(
        term(before ?? "0", "grad so far"),
        "+",
        signedTerm(contribution[edge], "contribution"),
        "=",
        signedTerm(total[edge], `running total, ${caption}`),
      ),
    ],
  };
}

/** From one node to many operands at once. */
function alongMany(recording, { box, sources, edges }) {
  const { contribution, operand } = recording.edges;
  if (box.kind === "product") {
    return {
      words: ["In ", called(box), ", each factor gets the gradient times the other factor."],
      sums: edges.map((edge, k) => chainRule(recording, edge, `to the ${k ? "second" : "first"}`)),
    };
  }
  const numbers = counted(new Set(edges.map((edge) => operand[edge])).size, "number");
  const inFolds = sources.some((source) => source.kind === "fold") && `${numbers} in `;
  const route = box.part
    ? [`The gradient reaches the ${numbers} in `, called(box)]
    : ["The gradient goes from ", called(box), " to ", inFolds, ...listed(sources)];
  const areEqual = edges.every((edge) => contribution[edge] === contribution[edges[0]]);
  return {
    words: [
      ...route,
      areEqual ? ". Each gets the same:" : ". Each gets it times its own slope. The largest is:",
    ],
    sums: [
      chainRule(
        recording,
        largestOf(edges, (edge) => contribution[edge]),
      ),
    ],
  };
}

/** A closed fold is told by the size of the gradient that comes in, and of what goes on. */
function throughFold(recording, { box, source, sources, sent, since, time }) {
  const { role } = recording.nodes;
  const inside = (wanted) => range(box.start, box.stop).filter((node) => role[node] === wanted);
  const largest = (nodes, at) => sizeOfLargest(nodes.map((x) => recording.gradAt(x, at) ?? "0"));
  const sizeTerm = (nodes, where) => {
    const isComplete = nodes.every((node) => recording.completeAt(node) <= time);
    return term(largest(nodes, time), `largest |grad|${isComplete ? "" : " so far"} ${where}`);
  };
  const arriving = largest(inside("result"), since - 1);
  const weights = inside("parameter");
  const words = source
    ? ["The gradient goes back through ", called(box), " to ", ...listed(sources)]
    : ["The gradient ends in ", called(box)];
  if (weights.length)
    words.push(`${source ? ", and to" : ", at"} its ${counted(weights.length, "weight")}`);
  words.push(".");
  if (source && [box, source].every(({ title }) => /time steps? [\d, to]+$/.test(title))) {
    const growth = magnitude(largest(sent, time)) / magnitude(arriving);
    const change = growth < 0.95 ? "smaller" : growth > 1.05 ? "larger" : null;
    if (change)
      words.push(` Each time step multiplies it by its slopes, and it comes out ${change}.`);
  }
  const onward = source ? ["→", sizeTerm(sent, `in ${source.face.title}`)] : [];
  const sums = [equation(term(arriving, "largest |grad| that comes in"), ...onward)];
  if (weights.length) sums.push(equation(sizeTerm(weights, "of its weights")));
  return { words, sums };
}

/** The gradients of the leaves on the screen. Where a student's class is wrong, both figures. */
function finalGradients(recording, { boxes }) {
  const { role, grad, theirs } = recording.nodes;
  const isLeaf = (node) => role[node] === "input" || role[node] === "parameter";
  const wrong = Object.keys(theirs).map(Number).filter(isLeaf);
  if (wrong.length) {
    return wrong.slice(0, wrong.every((node) => recording.shortName(node)) ? 3 : 1).map((node) => {
      const yours = term(theirs[node], `your grad of ${recording.name(node)}`, "wrong");
      return equation(yours, "≠", signedTerm(grad[node], "the right one"));
    });
  }
  const leaves = boxes.filter((box) => box.kind === "node" && isLeaf(box.node));
  return (leaves.length > MOST_TERMS ? [] : leaves).map((box) =>
    equation(signedTerm(grad[box.node], `grad of ${box.face.title}`)),
  );
}

/** What is notable in this step or, at the end, in the whole pass. Python wrote the sentences. */
function remarksOn(recording, { phase, box, edges = [] }, onVisit) {
  const remark = (style, ...words) => html("p", { class: `remark ${style}` }, ...words);
  const causesAmong = (nodes) =>
    recording
      .causesAmong(nodes)
      .filter(([cause]) => phase === "end" || phase === cause.phase)
      .map(([cause, places]) => remark("broken", ...told(recording, cause, places, onVisit)));
  if (phase === "end") {
    const { faults, fading } = recording.remarks;
    return [
      ...faults.map((sentence) => remark("wrong", sentence)),
      ...causesAmong(range(0, recording.nodes.role.length)),
      ...fading.map((sentence) => remark("broken", sentence)),
    ];
  }
  if (!box || box.part) return [];
  const remarks = causesAmong(box.kind === "fold" ? range(box.start, box.stop) : [box.node]);
  const wrong = edges.filter((edge) => recording.showsFault(edge));
  if (!wrong.length) return remarks;
  const link = linkTo(recording, recording.consumer[wrong[0]], onVisit);
  const where =
    box.kind === "fold"
      ? [`${counted(wrong.length, "wrong edge")} inside. At `, link, ", your"]
      : ["Your"];
  return [
    remark("wrong", ...where, ` backward pass ${recording.edges.faults[wrong[0]]}`),
    ...remarks,
  ];
}

function linkTo(recording, node, onVisit) {
  return html("button", { class: "link", onclick: () => onVisit(node) }, recording.name(node));
}

/** As `told` in causes.py: the sentence of a cause, with the first of its `places` filled in. */
function told(recording, { sentence }, [node, ...others], onVisit) {
  const { nodes, edges } = recording;
  const graded = recording.edgesOf(node).filter((edge) => !recording.feedsConstant(edge));
  const edge = largestOf(graded, (each) => edges.slope[each]) ?? recording.edgesOf(node)[0];
  const words = {
    name: linkTo(recording, node, onVisit),
    op: nodes.op[node],
    data: nodes.data[node],
    call: recording.working(node),
    operand: nodes.name[edges.operand[edge]],
    given: nodes.data[edges.operand[edge]],
    slope: edges.slope[edge],
  };
  const filledIn = sentence.split(/\{(\w+)\}/).map((piece, k) => (k % 2 ? words[piece] : piece));
  return [...filledIn, others.length && ` Likewise at ${counted(others.length, "more place")}.`];
}
