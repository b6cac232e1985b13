// Reads JSON of no known shape, in which no field is trusted to be there.

export type Data = Record<string, unknown>;

export const text = (value: unknown) => (typeof value === "string" ? value : "");
export const number = (value: unknown) => (typeof value === "number" ? value : undefined);
export const fields = (value: unknown): Data => (typeof value === "object" && value ? (value as Data) : {});
export const printed = (value: unknown) =>
  typeof value === "string" ? value : (JSON.stringify(value, null, 2) ?? "");
