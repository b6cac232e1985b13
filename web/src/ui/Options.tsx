// The options of a `Select`.

import { may } from "@/api/me";

/** `words` has each value's label. */
export function Options({ words }: { words: Record<string, string> }) {
  return Object.entries(words).map(([value, label]) => (
    <option key={value} value={value}>
      {label}
    </option>
  ));
}

export function NamedOptions({ rows = [] }: { rows?: { id: string; name: string }[] }) {
  return rows.map(({ id, name }) => (
    <option key={id} value={id}>
      {name}
    </option>
  ));
}

/** A person of chosen teams must pick one of them. */
export function NoTeamOption() {
  return may("viewer of all") ? (
    <option value="">No team</option>
  ) : (
    <option value="" disabled>
      Choose a team
    </option>
  );
}
