// The choice of team, which the sections share.

import { useTeams } from "@/api/directory";
import { useUrlState } from "@/lib/url";
import { Select } from "@/ui/Form";
import { NamedOptions } from "@/ui/Options";
import { observabilitySearch } from "./search";

export function TeamFilter() {
  const [{ team = "" }, setSearch] = useUrlState(observabilitySearch);
  const teams = useTeams().data ?? [];
  return (
    <Select
      size="sm"
      aria-label="Team"
      className="w-36"
      value={team}
      onChange={({ target }) => setSearch({ team: target.value, mission: undefined })}
    >
      <option value="">All teams</option>
      <NamedOptions rows={teams} />
    </Select>
  );
}
