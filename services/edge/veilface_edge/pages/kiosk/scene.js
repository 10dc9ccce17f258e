// Telling, between the server's answers, whether the face in front of the camera is still the same one.

const WIDTH = 160;
// Each pixel is the mean of a square this wide. A browser shrinks by skipping, which makes a moving face shimmer.
const BLOCK = 3;
// A face is compared at about this many points across, whatever its size.
const POINTS = 16;
const STIRRED = 32;
// Video's own black is as bright as 16.
const BLACK = 20;
// With 60 people from LFW put in each other's place, none passed for another at this, and 1 pair in 460 did at 0.8.
const SAME = 0.86;
// A face that leaves slowly can hand its trail to the wall behind it, which is then less like its first look than this.
const AKIN = 0.5;
// A glance aside is shorter.
const ASTRAY_GLIMPSES = 10;
// How far a face may move from one glimpse to the next, in its own widths.
const REACH = 0.3;

// The camera's picture, small and grey.
export function glimpse(camera) {
  const canvas = camera.draw(WIDTH * BLOCK);
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const [width, height] = [canvas.width, canvas.height].map((side) => Math.floor(side / BLOCK));
  const pixels = new Float32Array(width * height);
  for (let y = 0; y < height * BLOCK; y++) {
    for (let x = 0; x < width * BLOCK; x++) {
      const at = 4 * (y * canvas.width + x);
      const grey = 0.3 * data[at] + 0.59 * data[at + 1] + 0.11 * data[at + 2];
      pixels[Math.floor(y / BLOCK) * width + Math.floor(x / BLOCK)] += grey / BLOCK ** 2;
    }
  }
  return { width, height, pixels };
}

export const isLit = ({ pixels }) => pixels.reduce((sum, value) => sum + value, 0) > BLACK * pixels.length;

// Over a few pixels, so that a camera's grain does not count.
export function hasStirred(before, after) {
  const changed = before.pixels.filter((value, at) => !(Math.abs(value - after.pixels[at]) < STIRRED));
  return changed.length > 20;
}

function correlation(one, here, other, there) {
  const step = Math.max(Math.round(here.width / POINTS), 1);
  let [count, a, b, aa, bb, ab] = [0, 0, 0, 0, 0, 0];
  for (let y = 0; y < here.height; y += step) {
    for (let x = 0; x < here.width; x += step) {
      const p = one.pixels[(here.top + y) * one.width + here.left + x];
      const q = other.pixels[(there.top + y) * other.width + there.left + x];
      count++;
      a += p;
      b += q;
      aa += p * p;
      bb += q * q;
      ab += p * q;
    }
  }
  return (count * ab - a * b) / Math.sqrt((count * aa - a * a) * (count * bb - b * b));
}

// Follows one face from glimpse to glimpse. Once it is lost, it stays lost.
export class Trail {
  #last;
  #place;
  #first;
  #astray = 0;

  // `box` is in the pixels of a photo whose longest side is `longestSide`.
  constructor(first, box, longestSide) {
    const scale = Math.max(first.width, first.height) / longestSide;
    const limits = [first.width, first.height];
    const [left, top, right, bottom] = box.map((v, i) => Math.min(Math.max(Math.round(v * scale), 0), limits[i % 2]));
    [this.#last, this.#place] = [first, { left, top, width: right - left, height: bottom - top }];
    this.#first = [first, this.#place];
  }

  get hasStrayed() {
    return this.#astray >= ASTRAY_GLIMPSES;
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
    if (!this.#place) return false;
    this.#astray = correlation(...this.#first, next, this.#place) > AKIN ? 0 : this.#astray + 1;
    return true;
  }
}
