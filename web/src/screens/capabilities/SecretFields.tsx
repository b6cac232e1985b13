// A connector's variables or headers. The server never gives a value back, so a stored one can only be replaced.

import { Plus, X } from "lucide-react";
import { LITERAL } from "@/lib/fields";
import { Button, IconButton } from "@/ui/Button";
import { Input } from "@/ui/Form";

export type Secret = { key: number; name: string; value: string; isStored?: boolean };

type Props = { isHttp: boolean; secrets: Secret[]; onChange: (secrets: Secret[]) => void };

export function SecretFields({ isHttp, secrets, onChange }: Props) {
  const noun = isHttp ? "header" : "variable";
  const change = (key: number, changes: Partial<Secret>) =>
    onChange(secrets.map((secret) => (secret.key === key ? { ...secret, ...changes } : secret)));
  const add = () => onChange([...secrets, { key: (secrets.at(-1)?.key ?? 0) + 1, name: "", value: "" }]);
  return (
    <fieldset className="flex min-w-0 flex-col gap-1.5">
      <legend className="mb-1.5 font-medium text-sm">{isHttp ? "Headers" : "Variables"}</legend>
      {secrets.map(({ key, name, value, isStored }) => (
        <div key={key} className="flex items-center gap-1.5">
          <Input
            {...LITERAL}
            autoComplete="off"
            required
            aria-label={`Name of the ${noun}`}
            placeholder={isHttp ? "Authorization" : "API_KEY"}
            readOnly={isStored}
            value={name}
            onChange={({ target }) => change(key, { name: target.value })}
          />
          <Input
            type="password"
            autoComplete="new-password"
            required={!isStored}
            aria-label={`Value of ${name || `the ${noun}`}`}
            placeholder={isStored ? "Unchanged" : "Value"}
            value={value}
            onChange={({ target }) => change(key, { value: target.value })}
          />
          <IconButton
            label={`Remove ${name || `the ${noun}`}`}
            icon={X}
            onClick={() => onChange(secrets.filter((secret) => secret.key !== key))}
          />
        </div>
      ))}
      <Button size="sm" icon={Plus} className="self-start" onClick={add}>
        Add a {noun}
      </Button>
    </fieldset>
  );
}
