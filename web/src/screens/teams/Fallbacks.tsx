// The runtimes and models that an agent's work moves to, in order.

import { ArrowUp, Plus, X } from "lucide-react";
import { ModelPicker } from "@/setup/ModelPicker";
import { type Means, RuntimeSelect, useObstacle } from "@/setup/RuntimeFields";
import { NATIVE } from "@/setup/runtimes";
import { Button, IconButton } from "@/ui/Button";

/** `key` stays with a row when it moves. */
type Fallback = Means & { key: number };

export function Fallbacks({ value, onChange }: { value: Fallback[]; onChange: (value: Fallback[]) => void }) {
  const key = Math.max(-1, ...value.map((row) => row.key)) + 1;
  return (
    <fieldset className="flex min-w-0 flex-col gap-2">
      <legend className="font-medium text-sm">Fallbacks</legend>
      <p className="text-ink-faint text-sm">
        At a usage limit, its work moves to the first of these that can run. With none, it waits for the
        reset.
      </p>
      {value.map((row, index) => (
        <Row
          key={row.key}
          place={index + 1}
          value={row}
          onChange={(means) => onChange(value.with(index, { ...row, ...means }))}
          onRaise={() => onChange(value.toSpliced(index, 1).toSpliced(index - 1, 0, row))}
          onRemove={() => onChange(value.toSpliced(index, 1))}
        />
      ))}
      <Button
        size="sm"
        icon={Plus}
        className="self-start"
        onClick={() => onChange([...value, { key, runtime: NATIVE, model: "" }])}
      >
        Add fallback
      </Button>
    </fieldset>
  );
}

type RowProps = {
  place: number;
  value: Means;
  onChange: (value: Means) => void;
  onRaise: () => void;
  onRemove: () => void;
};

function Row({ place, value, onChange, onRaise, onRemove }: RowProps) {
  const obstacle = useObstacle(value);
  return (
    <div className="flex items-start gap-1">
      <span className="w-4 shrink-0 pt-1.5 text-ink-faint">{place}</span>
      <div className="grid min-w-0 flex-1 grid-cols-1 gap-x-2 gap-y-1 sm:grid-cols-[minmax(0,2fr)_minmax(0,3fr)]">
        <RuntimeSelect
          aria-label={`Runtime of fallback ${place}`}
          value={value.runtime}
          onChange={({ target }) => onChange({ runtime: target.value, model: "" })}
        />
        <ModelPicker
          label={`Model of fallback ${place}`}
          runtime={value.runtime}
          none="Its usual model"
          value={value.model}
          onChange={(model) => onChange({ ...value, model })}
        />
        {obstacle && <p className="col-span-full text-amber text-sm wrap-anywhere">{obstacle}</p>}
      </div>
      <IconButton
        icon={ArrowUp}
        label={`Move fallback ${place} up`}
        disabled={place === 1}
        onClick={onRaise}
      />
      <IconButton icon={X} label={`Remove fallback ${place}`} onClick={onRemove} />
    </div>
  );
}
