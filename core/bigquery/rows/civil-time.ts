// The canonical forms are:
//   DATE       2026-01-02
//   TIME       03:04:05 or 03:04:05.000006
//   DATETIME   2026-01-02T03:04:05 or 2026-01-02T03:04:05.000006
//   TIMESTAMP  2026-01-02T03:04:05.000000Z, always with six digits, so that the text sorts as the time does
// The `read…` functions take any form that BigQuery does, and give undefined for the rest. The others convert
// between canonical text and numbers.
import { DAY_MS, MINUTE_MS } from "../../base/time.ts";

const DAY_MICROS = 86_400_000_000n;
const DAYS_IN_MONTH = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

const CLOCK = String.raw`(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d`;
const PLAIN_DATE = /^\d{4}-\d\d-\d\d$/;
const PLAIN_TIME = new RegExp(`^${CLOCK}$`);
const PLAIN_DATETIME = new RegExp(String.raw`^\d{4}-\d\d-\d\dT${CLOCK}$`);
const PLAIN_TIMESTAMP = new RegExp(String.raw`^\d{4}-\d\d-\d\dT${CLOCK}(?:\.\d{3}|\.\d{6})?Z$`);

const DATE = /^(\d{4})-(\d\d?)-(\d\d?)$/;
const TIME = /^(\d\d?):(\d\d?)(?::(\d\d?)(?:\.(\d{1,6})0{0,6})?)?$/;
const DATE_AND_TIME = /^(\d[\d-]{7,9})(?:[Tt ]([\d:.]{3,22}))? ?(?:([Zz]|UTC|GMT)|([+-])(\d\d?)(?::?([0-5]\d))?)?$/;

const pad = (digits: string | number): string => String(digits).padStart(2, "0");
const twoDigits = (text: string, at: number): number => text.charCodeAt(at) * 10 + text.charCodeAt(at + 1) - 528;

/** Whether text that starts with `dddd-dd-dd` starts with a day that exists. */
function startsWithRealDay(text: string): boolean {
  const year = twoDigits(text, 0) * 100 + twoDigits(text, 2);
  const month = twoDigits(text, 5);
  const day = twoDigits(text, 8);
  if (year === 0 || day === 0) return false;
  if (day <= DAYS_IN_MONTH[month - 1]) return true;
  return month === 2 && day === 29 && year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
}

export function readDate(text: string): string | undefined {
  if (PLAIN_DATE.test(text)) return startsWithRealDay(text) ? text : undefined;
  const parts = DATE.exec(text);
  return parts ? readDate(`${parts[1]}-${pad(parts[2])}-${pad(parts[3])}`) : undefined;
}

export function readTime(text: string): string | undefined {
  if (PLAIN_TIME.test(text)) return text;
  const parts = TIME.exec(text);
  if (!parts) return undefined;
  const [, hour, minute, second = "0", fraction = "0"] = parts;
  const clock = `${pad(hour)}:${pad(minute)}:${pad(second)}`;
  if (!PLAIN_TIME.test(clock)) return undefined;
  return Number(fraction) === 0 ? clock : `${clock}.${fraction.padEnd(6, "0")}`;
}

function readParts(text: string): { datetime: string; offsetMinutes?: number } | undefined {
  const parts = DATE_AND_TIME.exec(text);
  if (!parts) return undefined;
  const [, dateText, timeText = "00:00:00", utc, sign, hours, minutes = "0"] = parts;
  const date = readDate(dateText);
  const time = readTime(timeText);
  if (!date || !time || Number(hours) > 23) return undefined;
  const offset = sign ? (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) : undefined;
  return { datetime: `${date}T${time}`, offsetMinutes: utc ? 0 : offset };
}

/** Text with a zone is refused, since a DATETIME would lose it. */
export function readDatetime(text: string): string | undefined {
  if (PLAIN_DATETIME.test(text)) return startsWithRealDay(text) ? text : undefined;
  const parts = readParts(text);
  return parts?.offsetMinutes === undefined ? parts?.datetime : undefined;
}

/** Text without a zone is in UTC. */
export function readTimestamp(text: string): string | undefined {
  if (PLAIN_TIMESTAMP.test(text)) {
    if (!startsWithRealDay(text)) return undefined;
    if (text.length === 27) return text;
    return text.length === 20 ? `${text.slice(0, 19)}.000000Z` : `${text.slice(0, 23)}000Z`;
  }
  const parts = readParts(text);
  if (!parts) return undefined;
  const { datetime, offsetMinutes } = parts;
  if (!offsetMinutes) return asTimestamp(datetime);
  const utc = new Date(Date.parse(`${datetime.slice(0, 19)}Z`) - offsetMinutes * MINUTE_MS).toISOString();
  return utc.length === 24 && startsWithRealDay(utc) ? asTimestamp(utc.slice(0, 19) + datetime.slice(19)) : undefined;
}

function asTimestamp(datetime: string): string {
  return datetime.length === 19 ? `${datetime}.000000Z` : `${datetime}Z`;
}

/** Days since 1970-01-01. */
export function dateToDays(date: string): number {
  return Date.parse(date) / DAY_MS;
}

export function daysToDate(days: number): string {
  const date = new Date(days * DAY_MS);
  const year = date.getUTCFullYear();
  // `toISOString` is several times slower.
  if (year >= 1000 && year <= 9999) return `${year}-${pad(date.getUTCMonth() + 1)}-${pad(date.getUTCDate())}`;
  return date.toISOString().slice(0, -14);
}

/** Microseconds since midnight. */
export function timeToMicros(time: string): number {
  const seconds = twoDigits(time, 0) * 3600 + twoDigits(time, 3) * 60 + twoDigits(time, 6);
  return seconds * 1e6 + Number(time.slice(9, 15));
}

export function microsToTime(micros: number | bigint): string {
  const seconds = Math.floor(Number(micros) / 1e6);
  const fraction = Number(micros) % 1e6;
  const clock = `${pad(Math.floor(seconds / 3600))}:${pad(Math.floor(seconds / 60) % 60)}:${pad(seconds % 60)}`;
  return fraction === 0 ? clock : `${clock}.${String(fraction).padStart(6, "0")}`;
}

/** Microseconds since 1970, of a TIMESTAMP or of a DATETIME taken as UTC. */
export function timestampToMicros(text: string): bigint {
  return BigInt(dateToDays(text.slice(0, 10))) * DAY_MICROS + BigInt(timeToMicros(text.slice(11)));
}

export function microsToDatetime(micros: number | bigint): string {
  const ofDay = ((BigInt(micros) % DAY_MICROS) + DAY_MICROS) % DAY_MICROS;
  return `${daysToDate(Number((BigInt(micros) - ofDay) / DAY_MICROS))}T${microsToTime(ofDay)}`;
}

export function microsToTimestamp(micros: number | bigint): string {
  return asTimestamp(microsToDatetime(micros));
}
