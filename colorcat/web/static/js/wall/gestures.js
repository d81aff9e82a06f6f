// Dragging, pinching, tapping and the wheel, as three callbacks.

import { clamp } from "../dom.js";

const TAP_PIXELS = 6;
const MAX_TURN = 150;
const PIXELS_TO_DOUBLE = 300;
const PINCH_SPEED = 5; // A touchpad's pinch arrives as small turns of the wheel, with Ctrl.

function centerAndSpread(points) {
  const [[x1, y1], [x2, y2] = [x1, y1]] = points.values();
  return [(x1 + x2) / 2, (y1 + y2) / 2, Math.hypot(x2 - x1, y2 - y1) || 1];
}

export function watchGestures(node, { onPan, onZoom, onTap }) {
  const points = new Map();
  let traveled = 0;

  node.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    node.setPointerCapture(event.pointerId);
    traveled = points.size ? Infinity : 0;
    points.set(event.pointerId, [event.offsetX, event.offsetY]);
  });
  node.addEventListener("pointermove", (event) => {
    if (!points.has(event.pointerId)) return;
    const [oldX, oldY, oldSpread] = centerAndSpread(points);
    points.set(event.pointerId, [event.offsetX, event.offsetY]);
    const [x, y, spread] = centerAndSpread(points);
    traveled += Math.hypot(x - oldX, y - oldY);
    onPan(x - oldX, y - oldY);
    if (points.size > 1) onZoom(spread / oldSpread, x, y);
  });
  node.addEventListener("lostpointercapture", (event) => points.delete(event.pointerId));
  node.addEventListener(
    "click",
    (event) => traveled < TAP_PIXELS && onTap(event.offsetX, event.offsetY),
  );
  node.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const turn = clamp(event.deltaY * (event.ctrlKey ? PINCH_SPEED : 1), -MAX_TURN, MAX_TURN);
      onZoom(2 ** (-turn / PIXELS_TO_DOUBLE), event.offsetX, event.offsetY);
    },
    { passive: false },
  );
}
