import type { ByteBuffer } from "../byte-buffer.ts";

const [QUOTE, MINUS, POINT, ZERO, BACKSLASH] = [34, 45, 46, 48, 92];
const SHORT_TEXT = 80;
const BILLION = 1e9;

export function writeString(text: string, out: ByteBuffer): void {
  if (text.length > SHORT_TEXT) return out.addText(JSON.stringify(text));
  out.reserve(3 * text.length + 2);
  const { bytes } = out;
  let at = out.length;
  bytes[at++] = QUOTE;
  for (let i = 0, { length } = text; i < length; i++) {
    const code = text.charCodeAt(i);
    if (code >= 0x20 && code < 0x80) {
      if (code === QUOTE || code === BACKSLASH) bytes[at++] = BACKSLASH;
      bytes[at++] = code;
      continue;
    }
    if (code < 0x20 || code >= 0xd800) return out.addText(JSON.stringify(text));
    if (code >= 0x800) bytes[at++] = 0xe0 | (code >> 12);
    bytes[at++] = code >= 0x800 ? 0x80 | ((code >> 6) & 0x3f) : 0xc0 | (code >> 6);
    bytes[at++] = 0x80 | (code & 0x3f);
  }
  bytes[at++] = QUOTE;
  out.length = at;
}

/** At least `width` digits of a whole number below a billion, into room that is reserved. */
function writeDigits(value: number, width: number, out: ByteBuffer): void {
  let count = 1;
  for (let power = 10; power <= value; power *= 10) count++;
  const { bytes, length } = out;
  out.length += Math.max(count, width);
  for (let at = out.length - 1, rest = value | 0; at >= length; at--) {
    const higher = (rest / 10) | 0;
    bytes[at] = ZERO + rest - higher * 10;
    rest = higher;
  }
}

/** The digits that `String` gives. Whole numbers and amounts of money, which most are, need no string for that. */
export function writeNumber(value: number, out: ByteBuffer): void {
  const size = Math.abs(value);
  const whole = Math.floor(size);
  const cents = Math.round(size * 100);
  if (whole === size ? size >= 1e15 : !(size < BILLION && cents / 100 === size))
    return out.addAscii(Number.isFinite(value) ? `${value}` : `"${value}"`);
  out.reserve(20);
  if (value < 0 || Object.is(value, -0)) out.bytes[out.length++] = MINUS;
  if (whole < BILLION) writeDigits(whole, 1, out);
  else {
    const billions = Math.floor(whole / BILLION);
    writeDigits(billions, 1, out);
    writeDigits(whole - billions * BILLION, 9, out);
  }
  if (whole === size) return;
  out.bytes[out.length++] = POINT;
  writeDigits(cents - whole * 100, 2, out);
  if (out.bytes[out.length - 1] === ZERO) out.length--;
}
