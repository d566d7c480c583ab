export const NUMERIC_SCALE = 9;
export const BIGNUMERIC_SCALE = 38;

/** A plain decimal times 10^scale. It must have no more than `scale` digits after the point, but for zeros. */
export function decimalToUnscaled(decimal: string, scale: number): bigint {
  const [whole, fraction = ""] = decimal.split(".");
  return BigInt(whole + fraction.slice(0, scale).padEnd(scale, "0"));
}

/** The shortest plain decimal for `unscaled` / 10^scale. */
export function unscaledToDecimal(unscaled: bigint, scale: number): string {
  const digits = (unscaled < 0n ? -unscaled : unscaled).toString().padStart(scale + 1, "0");
  const point = digits.length - scale;
  const fraction = digits.slice(point).replace(/0+$/, "");
  return `${unscaled < 0n ? "-" : ""}${digits.slice(0, point)}${fraction && "."}${fraction}`;
}

/** Two's complement, big-endian as in Avro and Parquet. Reversed, it is what the Storage Write API takes. */
export function unscaledToBytes(unscaled: bigint): Buffer {
  const length = ((unscaled < 0n ? ~unscaled : unscaled).toString(2).length >> 3) + 1;
  const hex = BigInt.asUintN(length * 8, unscaled).toString(16);
  return Buffer.from(hex.padStart(length * 2, "0"), "hex");
}

export function bytesToUnscaled(bytes: Uint8Array): bigint {
  return BigInt.asIntN(bytes.length * 8, BigInt(`0x0${Buffer.from(bytes).toString("hex")}`));
}
