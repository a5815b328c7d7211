// The words and sums beside the picture: the story of the current step, and the inspector.

const ROWS_AT_ONCE = 40;

function term(text, caption, style = "") {
  return html(
    "span",
    { class: "term" },
    html("b", { class: style }, text),
    html("small", {}, shortened(caption, 40)),
  );
}

function equation(...parts) {
  const spaced = parts.map((part) =>
    typeof part === "string" ? html("span", {}, ` ${part} `) : part,
  );
  return html("div", { class: "equation" }, ...spaced);
}

const bold = (text) => html("b", {}, shortened(text, 48));

function tellStory(recording, step) {
  const [phase, words, ...equations] = STORIES[step.phase](recording, step);
  byId("story").replaceChildren(
    html("p", {}, html("span", { class: "phase" }, phase), " ", ...words),
    html("div", { class: "sums" }, ...equations),
  );
}

// Each gives the name of its phase, a sentence, and any equations.
const STORIES = {
  start: () => [
    "Start",
    [
      "Only the leaves have numbers. Press Play or → to compute the rest. Click any box to look closer.",
    ],
  ],

  forward(recording, { box }) {
    const { data } = recording.nodes;
    const node = box.node ?? recording.consumer[box.edges[0]];
    const name = recording.name(node);
    const words =
      box.kind === "fold"
        ? ["Compute everything in ", bold(box.title), ". Its last step is:"]
        : ["Compute ", bold(name), ", and note its local slopes on the arrows into it."];
    return [
      "Forward",
      words,
      equation(term(recording.working(node), ""), "=", term(data[node], name)),
    ];
  },

  seed(recording) {
    const name = recording.name(recording.root);
    const words = [bold(name), " moves exactly as fast as itself, so its gradient is 1."];
    return [
      "Backward",
      words,
      equation(term(recording.nodes.grad[recording.root], `grad of ${name}`, "positive")),
    ];
  },

  backward(recording, { box, edges, edge }) {
    const { operand, slope, contribution, total, faults } = recording.edges;
    const [from, to] = [recording.consumer[edge], operand[edge]];
    const before = recording.gradAt(to, recording.timeOf(edge) - 1) ?? "0";
    const waiting = recording.uses[to].filter((use) => use > edge).length;
    const route = ["from ", bold(recording.name(from)), " to ", bold(recording.name(to)), "."];
    const opening =
      edges.length > 1
        ? [
            `${counted(edges.length, "step")} in `,
            bold(box.title ?? recording.name(from)),
            ". One goes ",
          ]
        : ["The gradient goes "];
    const fault =
      faults[edge] && html("b", { class: "wrong" }, ` Your backward pass ${faults[edge]}.`);
    const signed = (text, caption) => term(text, caption, signOf(text));
    const sum = signed(
      total[edge],
      waiting
        ? `running total, ${waiting.toLocaleString("en")} to come`
        : "running total, complete",
    );
    return [
      "Backward",
      [...opening, ...route, fault],
      equation(
        signed(recording.nodes.grad[from], "upstream"),
        "×",
        term(slope[edge], "local slope"),
        "=",
        signed(contribution[edge], "contribution"),
      ),
      equation(
        term(before, "grad so far"),
        "+",
        signed(contribution[edge], "contribution"),
        "=",
        sum,
      ),
    ];
  },

  end(recording) {
    const { role, grad } = recording.nodes;
    const leaves = range(0, role.length).filter(
      (node) => role[node] === "input" || role[node] === "parameter",
    );
    const terms =
      leaves.length > 6
        ? []
        : leaves.map((n) =>
            equation(term(grad[n], `grad of ${recording.name(n)}`, signOf(grad[n]))),
          );
    const words = [
      "Each grad now says how fast ",
      bold(recording.name(recording.root)),
      " moves with that node. Click one to see its sum.",
    ];
    return ["Done", words, ...terms];
  },
};

function inspect(recording, node, time, { onVisit, onOpen, onClose }) {
  const { nodes, edges, consumer } = recording;
  const link = (other) =>
    html("button", { class: "link", onclick: () => onVisit(other) }, recording.name(other));
  const signed = (text) => html("b", { class: signOf(text) }, text ?? "not yet");
  const inputs = recording.edgesOf(node);
  const uses = recording.uses[node];
  const inputRow = (edge) => [
    link(edges.operand[edge]),
    nodes.data[edges.operand[edge]],
    edges.slope[edge],
  ];
  const users = new Set(uses.map((edge) => consumer[edge])).size;
  const byArrows = users < uses.length ? `, along ${counted(uses.length, "arrow")}` : "";
  const now = recording.gradAt(node, time);
  const isComplete = time >= (uses.length ? recording.timeOf(uses.at(-1)) : recording.seedTime);
  const useRow = (edge) => [
    link(consumer[edge]),
    `${nodes.grad[consumer[edge]]} × ${edges.slope[edge]}`,
    time >= recording.timeOf(edge)
      ? signed(edges.contribution[edge])
      : html("span", { class: "unknown" }, edges.contribution[edge]),
  ];
  const parts = [
    html("button", { class: "close", "aria-label": "Close", onclick: onClose }, "×"),
    html("h2", {}, recording.name(node)),
    html("p", {}, `${recording.working(node) || nodes.role[node]} = `, bold(nodes.data[node])),
    onOpen &&
      html(
        "button",
        { onclick: onOpen },
        nodes.products[node].length ? "Open its products" : "Open its terms",
      ),
    html("h3", {}, isComplete ? "Gradient: " : "Gradient so far: ", signed(now)),
    html(
      "p",
      { class: "faint" },
      uses.length
        ? `${isComplete ? "It is" : "It will be"} the sum over its ${counted(users, "consumer")}${byArrows}:`
        : "The backward pass starts here.",
    ),
    uses.length && table("consumers", ["consumer", "upstream × slope", "adds"], uses, useRow),
    inputs.length && html("h3", {}, counted(inputs.length, "input")),
    inputs.length && table("inputs", ["input", "data", "local slope"], inputs, inputRow),
  ];
  byId("inspector").replaceChildren(...parts.filter(Boolean));
}

/** A long table shows its rows a few at a time. */
function table(id, headings, items, cellsOf) {
  const body = html("tbody");
  const more = html("button", { class: "link", onclick: extend });
  function extend() {
    for (const item of items.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE)) {
      body.append(html("tr", {}, ...cellsOf(item).map((cell) => html("td", {}, cell))));
    }
    more.textContent = `Show more (${(items.length - body.rows.length).toLocaleString("en")} left)`;
    more.hidden = body.rows.length === items.length;
  }
  extend();
  const head = html(
    "thead",
    {},
    html("tr", {}, ...headings.map((heading) => html("th", {}, heading))),
  );
  return html("div", { id }, html("table", {}, head, body), more);
}
