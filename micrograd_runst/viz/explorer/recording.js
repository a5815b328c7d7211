// A graph's structure, as Python wrote it down, and the numbers of one forward and backward pass.
//
// Time counts the finest steps: 0 is the start, then comes each result of the forward pass, then
// the seed, then each edge of the backward pass, and then the end.

const WORDS = { inf: Infinity, "-inf": -Infinity };

/** Roughly the number in `text`: good for a colour or a bar's length, and never shown. */
function magnitude(text) {
  const [top, bottom = 1] = text.split("/");
  return WORDS[text] ?? top / bottom;
}

/** The item whose number is largest in size. A NaN counts as larger than any. */
function largestOf(items, textOf) {
  const size = (item) => Math.abs(magnitude(textOf(item)));
  return items.reduce((a, b) => (size(b) > size(a) || Number.isNaN(size(b)) ? b : a), items[0]);
}

function sizeOfLargest(texts) {
  return largestOf(texts, (text) => text)?.replace(/^-/, "") ?? "0";
}

class Recording {
  /** `numbers` are in the order of Python's `Recording.numbers`. They are kept as text. */
  constructor({ root, nodes, edges, whole, causes }, numbers, remarks) {
    const texts = Array.from(numbers, (x) => (typeof x === "string" ? x : formatted(x)));
    let read = 0;
    const next = (count) => texts.slice(read, (read += count));
    const [n, m] = [nodes.degree.length, edges.operand.length];
    Object.assign(this, { root, whole, causes });
    this.remarks = remarks ?? { faults: [], fading: [] };
    this.nodes = { ...nodes, data: next(n), grad: next(n) };
    this.edges = { ...edges, slope: next(m), contribution: next(m), total: next(m) };
    this.nodes.products = nodes.pairs.map(next);
    this.nodes.cause = next(n).map(Number);
    if (read !== texts.length) throw new Error(`Expected ${read} numbers, not ${texts.length}.`);

    let time = 0;
    this.computedAt = nodes.degree.map((degree) => (degree ? ++time : 0));
    this.seedTime = time + 1;
    this.endTime = this.timeOf(edges.operand.length);

    // The edges are listed in the order of the backward pass: the last node's come first.
    this.firstEdge = [...nodes.degree];
    this.consumer = [];
    for (let node = nodes.degree.length - 1; node >= 0; node--) {
      this.firstEdge[node] = this.consumer.length;
      for (let k = 0; k < nodes.degree[node]; k++) this.consumer.push(node);
    }
    this.uses = nodes.degree.map(() => []);
    edges.operand.forEach((operand, edge) => this.uses[operand].push(edge));
  }

  name(node) {
    return this.nodes.name[node];
  }

  /** Its name, if there is room for that among the results that a fold lists. */
  shortName(node) {
    return this.name(node).length <= 10 ? this.name(node) : "";
  }

  causeAt(node) {
    return this.causes[this.nodes.cause[node]];
  }

  /** Each cause that holds at some of `nodes`, with those nodes. The worst comes first. */
  causesAmong(nodes) {
    const places = Map.groupBy(nodes, (node) => this.causeAt(node));
    return this.causes.filter((x) => places.has(x)).map((x) => [x, places.get(x)]);
  }

  /** The two edges of `x + x` have one fault between them, which shows after the second. */
  showsFault(edge) {
    const { faults, operand } = this.edges;
    const isRepeated = () =>
      this.edgesOf(this.consumer[edge]).some((x) => x > edge && operand[x] === operand[edge]);
    return edge in faults && !isRepeated();
  }

  /** When the last contribution to its gradient arrives. */
  completeAt(node) {
    return this.uses[node].length ? this.timeOf(this.uses[node].at(-1)) : this.seedTime;
  }

  /** The operation with its numbers filled in: `2 × (-3)`. */
  working(node) {
    const { op, pairs, data } = this.nodes;
    const inputs = this.edgesOf(node).map((edge) => data[this.edges.operand[edge]]);
    const bracketed = inputs.map((x) => (/^[\w.]+$/.test(x) ? x : `(${x})`));
    const few = (items, most) => (items.length > most ? [...items.slice(0, most), "…"] : items);
    if (pairs[node]) {
      const products = range(0, pairs[node]).map(
        (k) => `(${inputs[2 * k]} × ${inputs[2 * k + 1]})`,
      );
      return [...few(products, 3), ...bracketed.slice(2 * pairs[node])].join(" + ");
    }
    if (inputs.length === 2 && !/^\p{L}/u.test(op[node])) return bracketed.join(` ${op[node]} `);
    if (inputs.length === 1 && op[node] === "neg") return `−${bracketed[0]}`;
    if (inputs.length === 1 && op[node].startsWith("**")) return bracketed[0] + op[node];
    return inputs.length ? `${op[node]}(${few(inputs, 6).join(", ")})` : "";
  }

  timeOf(edge) {
    return this.seedTime + 1 + edge;
  }

  /** The edges into the nodes from `start` up to `stop`. */
  edgesOf(start, stop = start + 1) {
    return range(this.firstEdge[stop - 1], this.firstEdge[start] + this.nodes.degree[start]);
  }

  /** A term is one of a dot's products, which has two edges, or any other single edge. */
  termCount(node) {
    return this.nodes.degree[node] - this.nodes.products[node].length;
  }

  edgesOfTerms(node, start, stop) {
    const at = (term) =>
      this.firstEdge[node] + term + Math.min(term, this.nodes.products[node].length);
    return range(at(start), at(stop));
  }

  feedsConstant(edge) {
    return this.nodes.role[this.edges.operand[edge]] === "constant";
  }

  /** The running total of a node's gradient, or null if nothing has reached it yet. */
  gradAt(node, time) {
    if (node === this.root) return time >= this.seedTime ? this.nodes.grad[node] : null;
    const last = this.uses[node].findLast((edge) => this.timeOf(edge) <= time);
    return last === undefined ? null : this.edges.total[last];
  }

  /** The folds that hold `node`, from the whole graph inwards. */
  foldsAround(node) {
    const folds = [];
    for (
      let fold = this.whole;
      fold;
      fold = fold.parts.find((p) => p.start <= node && node < p.stop)
    ) {
      folds.push(fold);
    }
    return folds;
  }
}
