// Telling, between the server's answers, whether the face in front of the camera is still the same one.

const WIDTH = 96;
const STIRRED = 16;
// In a spot check, one face correlated at 0.87 or more with itself 0.15 s later, and two people's at 0.85 or less.
const SAME = 0.86;
// How far a face may move from one glimpse to the next, in its own widths.
const REACH = 0.3;

// The camera's picture, small and grey.
export function glimpse(camera) {
  const canvas = camera.draw(WIDTH);
  const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const grey = (_, at) => 0.3 * data[4 * at] + 0.59 * data[4 * at + 1] + 0.11 * data[4 * at + 2];
  return { width, height, pixels: Float32Array.from({ length: width * height }, grey) };
}

// Over a few pixels, so that a camera's grain does not count.
export function hasStirred(before, after) {
  const changed = before.pixels.filter((value, at) => !(Math.abs(value - after.pixels[at]) < 2 * STIRRED));
  return changed.length > 8;
}

function correlation(one, here, other, there) {
  let [a, b, aa, bb, ab] = [0, 0, 0, 0, 0];
  for (let y = 0; y < here.height; y++) {
    for (let x = 0; x < here.width; x++) {
      const p = one.pixels[(here.top + y) * one.width + here.left + x];
      const q = other.pixels[(there.top + y) * other.width + there.left + x];
      a += p;
      b += q;
      aa += p * p;
      bb += q * q;
      ab += p * q;
    }
  }
  const count = here.width * here.height;
  return (count * ab - a * b) / Math.sqrt((count * aa - a * a) * (count * bb - b * b));
}

// Follows one face from glimpse to glimpse. Once it is lost, it stays lost.
export class Trail {
  #last;
  #place;

  // `box` is in the pixels of a photo whose longest side is `longestSide`.
  constructor(first, box, longestSide) {
    const scale = Math.max(first.width, first.height) / longestSide;
    const limits = [first.width, first.height];
    const [left, top, right, bottom] = box.map((v, i) => Math.min(Math.max(Math.round(v * scale), 0), limits[i % 2]));
    [this.#last, this.#place] = [first, { left, top, width: right - left, height: bottom - top }];
  }

  // Whether the face is still there.
  follow(next) {
    const [last, here] = [this.#last, this.#place];
    [this.#last, this.#place] = [next, null];
    if (!here) return false;
    const reach = Math.ceil(here.width * REACH);
    let best = SAME;
    for (let top = Math.max(here.top - reach, 0); top <= Math.min(here.top + reach, next.height - here.height); top++) {
      const rightmost = Math.min(here.left + reach, next.width - here.width);
      for (let left = Math.max(here.left - reach, 0); left <= rightmost; left++) {
        const score = correlation(last, here, next, { left, top });
        if (score > best) [best, this.#place] = [score, { ...here, left, top }];
      }
    }
    return this.#place !== null;
  }
}
