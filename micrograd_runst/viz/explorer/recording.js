// The recording that Python made of both passes. Its numbers are text, ready to be shown.
//
// Time counts the finest steps: 0 is the start, then comes each result of the forward pass, then
// the seed, then each edge of the backward pass, and then the end.

const WORDS = { inf: Infinity, "-inf": -Infinity };

/** Roughly the number in `text`: good for a colour or a bar's length, and never shown. */
function magnitude(text) {
  const [top, bottom = 1] = text.split("/");
  return WORDS[text] ?? top / bottom;
}

class Recording {
  static async unpack(base64) {
    const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new Recording(await new Response(stream).json());
  }

  constructor({ root, nodes, edges, whole }) {
    Object.assign(this, { root, nodes, edges, whole });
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
    const role = this.nodes.role[node];
    return this.nodes.name[node] || `${role === "result" ? "node" : role} ${node}`;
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

function range(start, stop) {
  return Array.from({ length: stop - start }, (_, k) => start + k);
}

function counted(n, noun) {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}
