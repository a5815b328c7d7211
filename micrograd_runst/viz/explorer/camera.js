// Pan and zoom. The camera shows the whole scene if its text stays readable, and else follows.

const MARGIN = 12;
const READABLE = 12.2 / SMALLEST_TEXT; // the scale at which the smallest text is over 12 pixels
const LARGEST_FITTED = 1.6;

/** The rectangle around some boxes, each with its centre `x`, `y` and its `size`. */
function boundsOf(boxes) {
  const ends = (centre, size) =>
    [-1, 1].flatMap((s) => boxes.map((b) => b[centre] + (s * b.size[size]) / 2));
  const [xs, ys] = [ends("x", "width"), ends("y", "height")];
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  return { x, y, width: Math.max(...xs) - x, height: Math.max(...ys) - y };
}

class Camera {
  x = 0;
  y = 0;
  scale = 1;
  grips = new Map(); // where each finger, or the mouse, holds the board

  constructor(board, world) {
    Object.assign(this, { board, world });
    board.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    board.addEventListener("pointermove", (event) => this.onMove(event));
    board.addEventListener("pointerdown", ({ pointerId, x, y, isPrimary }) => {
      if (isPrimary) this.grips.clear();
      this.grips.set(pointerId, { x, y });
    });
    for (const end of ["pointerup", "pointercancel"]) {
      board.addEventListener(end, ({ pointerId }) => this.grips.delete(pointerId));
    }
  }

  get view() {
    return this.board.getBoundingClientRect();
  }

  /** The largest scale at which `bounds` are wholly in view. */
  snug({ width, height }) {
    const { view } = this;
    return Math.min((view.width - 2 * MARGIN) / width, (view.height - 2 * MARGIN) / height);
  }

  /** How much of the scene fits in the view's "width" or "height", with its text still readable. */
  room(size) {
    return (this.view[size] - 2 * MARGIN) / READABLE;
  }

  /** A scene too large to read whole starts at its beginning. */
  frame(bounds, { isUpright }) {
    Object.assign(this, { bounds, isUpright });
    this.fit(READABLE);
  }

  toBeginning() {
    this.rescale(this.wanted);
    this.centre();
    const { x, y } = this.bounds;
    if (this.isUpright) this.pan(0, Math.max(0, MARGIN - this.y - y * this.scale));
    else this.pan(Math.max(0, MARGIN - this.x - x * this.scale), 0);
  }

  /** A phone is too small for a whole graph, so there it fits only as far as it can be read. */
  fit(floor = this.isUpright ? READABLE : 0.01) {
    this.wanted = this.scale = Math.max(Math.min(this.snug(this.bounds), LARGEST_FITTED), floor);
    this.toBeginning();
  }

  centre() {
    const { x, y, width, height } = this.bounds;
    this.x = this.view.width / 2 - (x + width / 2) * this.scale;
    this.y = this.view.height / 2 - (y + height / 2) * this.scale;
    this.pan(0, 0);
  }

  pan(dx, dy) {
    Object.assign(this, { x: this.x + dx, y: this.y + dy });
    this.world.setAttribute("transform", `translate(${this.x} ${this.y}) scale(${this.scale})`);
  }

  zoom(factor, ...centre) {
    const smallest = Math.min(this.snug(this.bounds), 1) / 2;
    this.wanted = Math.min(Math.max(this.scale * factor, smallest), 6);
    this.rescale(this.wanted, ...centre);
  }

  rescale(scale, x = this.view.width / 2, y = this.view.height / 2) {
    const growth = scale / this.scale - 1;
    this.scale = scale;
    this.pan((this.x - x) * growth, (this.y - y) * growth);
  }

  canShow(bounds) {
    return this.snug(bounds) >= Math.min(this.wanted, READABLE);
  }

  /** Bring `bounds` to the middle if any of them is out of view, but no further than the scene goes. */
  follow(bounds) {
    this.rescale(Math.min(this.wanted, Math.max(this.snug(bounds), READABLE)));
    const shift = (axis, size) => {
      const onScreen = (b) => [0, b[size]].map((d) => this[axis] + (b[axis] + d) * this.scale);
      const [[from, to], [first, last]] = [onScreen(bounds), onScreen(this.bounds)];
      const end = this.view[size] - MARGIN;
      if (from > MARGIN - 1 && to < end + 1) return 0;
      const limits = [MARGIN - Math.min(first, from), end - Math.max(last, to)];
      const centring = (this.view[size] - from - to) / 2;
      return Math.min(Math.max(centring, Math.min(...limits)), Math.max(...limits));
    };
    this.pan(shift("x", "width"), shift("y", "height"));
  }

  onWheel(event) {
    if (parent !== window && !event.ctrlKey && !event.metaKey) return; // it scrolls the notebook
    event.preventDefault();
    this.zoom(Math.exp(-event.deltaY / 400), event.x - this.view.x, event.y - this.view.y);
  }

  onMove({ x, y, buttons, pointerId }) {
    const grip = this.grips.get(pointerId);
    if (!buttons || !grip) return;
    const [dx, dy] = [x - grip.x, y - grip.y];
    if (!this.board.hasPointerCapture(pointerId) && Math.hypot(dx, dy) < 4) return; // still a click
    this.board.setPointerCapture(pointerId);
    const other = [...this.grips.values()].find((each) => each !== grip);
    this.grips.set(pointerId, { x, y });
    if (!other) return this.pan(dx, dy);
    const gap = (finger) => Math.hypot(finger.x - other.x, finger.y - other.y) || 1;
    this.zoom(gap({ x, y }) / gap(grip), other.x - this.view.x, other.y - this.view.y);
  }
}
