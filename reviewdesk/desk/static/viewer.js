// One photo, fitted to its frame, with zoom, rotation and panning by mouse, touch or keys.
const MOST_ZOOM = 16;

export class Viewer {
  #frame;
  #image = null;
  #view;
  #pointers = new Map();

  constructor(frame) {
    this.#frame = frame;
    this.show(null);
    new ResizeObserver(() => this.#draw()).observe(frame);
    frame.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY / 400), event);
    }, { passive: false });
    frame.addEventListener("dblclick", (event) => this.zoom(this.#view.zoom > 1 ? 0 : 3, event));
    frame.addEventListener("pointerdown", (event) => {
      frame.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, event);
    });
    frame.addEventListener("pointermove", (event) => this.#drag(event));
    frame.addEventListener("lostpointercapture", (event) => this.#pointers.delete(event.pointerId));
  }

  show(image) {
    this.#image = image;
    this.#view = { zoom: 1, turns: 0, x: 0, y: 0 };
    this.#frame.replaceChildren(...(image ? [image] : []));
    this.#draw();
  }

  // The point under `at` stays where it is. Without one, the centre does.
  zoom(factor, at) {
    const view = this.#view;
    const box = this.#frame.getBoundingClientRect();
    const x = at ? at.clientX - box.left - box.width / 2 : 0;
    const y = at ? at.clientY - box.top - box.height / 2 : 0;
    const zoom = Math.min(Math.max(view.zoom * factor, 1), MOST_ZOOM);
    const change = zoom / view.zoom;
    Object.assign(view, { zoom, x: x + (view.x - x) * change, y: y + (view.y - y) * change });
    this.#draw();
  }

  rotate() {
    this.#view = { zoom: 1, turns: (this.#view.turns + 1) % 4, x: 0, y: 0 };
    this.#draw();
  }

  pan(x, y) {
    this.#view.x += x;
    this.#view.y += y;
    this.#draw();
  }

  #drag(event) {
    const before = this.#pointers.get(event.pointerId);
    if (!before) return;
    this.#pointers.set(event.pointerId, event);
    const other = [...this.#pointers.values()].find((pointer) => pointer !== event);
    if (!other) return this.pan(event.clientX - before.clientX, event.clientY - before.clientY);
    const distance = (from) => Math.hypot(from.clientX - other.clientX, from.clientY - other.clientY) || 1;
    this.zoom(distance(event) / distance(before), other);
  }

  #draw() {
    const image = this.#image;
    if (!image) return;
    const view = this.#view;
    const { clientWidth, clientHeight } = this.#frame;
    const sides = [image.naturalWidth, image.naturalHeight];
    const [width, height] = view.turns % 2 ? [sides[1], sides[0]] : sides;
    const scale = view.zoom * Math.min(clientWidth / width, clientHeight / height);
    const within = (offset, spare) => (spare > 0 ? Math.min(Math.max(offset, -spare / 2), spare / 2) : 0);
    view.x = within(view.x, width * scale - clientWidth);
    view.y = within(view.y, height * scale - clientHeight);
    image.style.width = `${sides[0] * scale}px`;
    image.style.transform = `translate(-50%, -50%) translate(${view.x}px, ${view.y}px) rotate(${90 * view.turns}deg)`;
  }
}
