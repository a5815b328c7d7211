// Pan and zoom. Until the reader moves it, the camera keeps the whole scene in view.

const MARGIN = 24;
const SMALLEST_READABLE = 0.55;
const LARGEST_FITTED = 1.8;

class Camera {
  x = 0;
  y = 0;
  scale = 1;

  constructor(board, world) {
    Object.assign(this, { board, world });
    new ResizeObserver(() => this.fitted && this.fit(this.floor)).observe(board);
    board.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    board.addEventListener("pointermove", (event) => this.onMove(event));
    board.addEventListener("pointerdown", (event) => (this.grip = { x: event.x, y: event.y }));
  }

  /** A scene too large to read whole starts at its left, and the camera follows the steps. */
  frame(bounds) {
    this.bounds = bounds;
    this.fit(SMALLEST_READABLE);
  }

  fit(floor = 0) {
    const { x, y, width, height } = this.bounds;
    const view = this.board.getBoundingClientRect();
    const snug = Math.min((view.width - 2 * MARGIN) / width, (view.height - 2 * MARGIN) / height);
    this.scale = Math.max(Math.min(snug, LARGEST_FITTED), floor, 0.01);
    this.x = Math.max((view.width - width * this.scale) / 2, MARGIN) - x * this.scale;
    this.y = (view.height - height * this.scale) / 2 - y * this.scale;
    this.pan(0, 0);
    Object.assign(this, { fitted: true, floor });
  }

  pan(dx, dy) {
    Object.assign(this, { x: this.x + dx, y: this.y + dy, fitted: false });
    this.world.setAttribute("transform", `translate(${this.x} ${this.y}) scale(${this.scale})`);
  }

  zoom(factor, x = this.board.clientWidth / 2, y = this.board.clientHeight / 2) {
    const scale = Math.min(Math.max(this.scale * factor, 0.05), 6);
    const growth = scale / this.scale - 1;
    this.scale = scale;
    this.pan((this.x - x) * growth, (this.y - y) * growth);
  }

  /** Bring a box to the middle, if any of it is out of view. */
  follow(box) {
    const shift = (centre, size, room) =>
      Math.abs(centre - room / 2) + (size * this.scale) / 2 > room / 2 ? room / 2 - centre : 0;
    const dx = shift(this.x + box.x * this.scale, box.size.width, this.board.clientWidth);
    const dy = shift(this.y + box.y * this.scale, box.size.height, this.board.clientHeight);
    if (dx || dy) this.pan(dx, dy);
  }

  onWheel(event) {
    event.preventDefault();
    const view = this.board.getBoundingClientRect();
    this.zoom(Math.exp(-event.deltaY / 400), event.x - view.x, event.y - view.y);
  }

  onMove({ x, y, buttons, pointerId }) {
    if (!buttons || !this.grip) return;
    const [dx, dy] = [x - this.grip.x, y - this.grip.y];
    if (!this.board.hasPointerCapture(pointerId) && Math.hypot(dx, dy) < 4) return; // still a click
    this.board.setPointerCapture(pointerId);
    this.grip = { x, y };
    this.pan(dx, dy);
  }
}
