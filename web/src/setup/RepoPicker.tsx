// A repository, typed or browsed to, and the command that verifies work in it. It has its own labels.

import { FolderOpen } from "lucide-react";
import { useState } from "react";
import { may } from "@/api/me";
import { useGet } from "@/api/queries";
import { LITERAL } from "@/lib/fields";
import { useSettled } from "@/lib/hooks";
import { Button } from "@/ui/Button";
import { Field, Input } from "@/ui/Form";
import { explain, Prose } from "@/ui/Prose";
import { FolderBrowser } from "./FolderBrowser";

/** Fits a team's or a task's request as it is. */
export type RepoChoice = {
  /** "" for none. */
  repoPath: string;
  /** While it is absent, the suggested command is shown, and the server takes that one. "" means none. */
  verifyCommand?: string;
};

export const repositoryAt = (repoPath: string) => ["/api/repository", { query: { repoPath } }] as const;

type Props = { value: RepoChoice; onChange: (value: RepoChoice) => void; startsBrowsing?: boolean };

/** The server's folders are for an owner of all teams to see. Others work in their team's repository. */
export function RepoPicker(props: Props) {
  const { value, onChange } = props;
  if (may("owner of all")) return <FreeChoice {...props} />;
  return (
    <Field label="Verify command" hint="The work is done when this passes.">
      <Input
        className="font-mono"
        disabled={!may("owner")}
        placeholder="None"
        value={value.verifyCommand ?? ""}
        onChange={({ target }) => onChange({ ...value, verifyCommand: target.value })}
      />
    </Field>
  );
}

function FreeChoice({ value, onChange, startsBrowsing = false }: Props) {
  const [isBrowsing, setBrowsing] = useState(startsBrowsing);
  const path = useSettled(value.repoPath.trim(), 300);
  const checked = useGet(...repositoryAt(path), { enabled: path !== "" });
  const { data, error } = path === value.repoPath.trim() ? checked : { data: undefined, error: null };
  const suggested = data?.suggestedVerifyCommand ?? "";
  const command = value.verifyCommand ?? suggested;
  const root = data?.repository.repoPath;

  return (
    <div className="flex flex-col gap-4">
      <Field
        label="Repository"
        error={error && <Prose text={`${explain(error).message} ${explain(error).hint}`} />}
        hint={
          path
            ? `Agents work in private copies${root && root !== path ? ` of ${root}` : ""}. Your files change only when you merge.`
            : "A git repository on the server's machine. Without one, agents work in a scratch folder."
        }
      >
        <div className="flex gap-2">
          <Input
            value={value.repoPath}
            placeholder="/path/to/repository"
            spellCheck={false}
            autoCapitalize="none"
            onChange={({ target }) => onChange({ ...value, repoPath: target.value })}
          />
          <Button icon={FolderOpen} aria-expanded={isBrowsing} onClick={() => setBrowsing(!isBrowsing)}>
            Browse
          </Button>
        </div>
      </Field>
      {isBrowsing && (
        <FolderBrowser
          start={root && `${root}/..`}
          onChoose={(repoPath) => {
            setBrowsing(false);
            onChange({ ...value, repoPath });
          }}
        />
      )}
      {(value.repoPath.trim() || command) && (
        <Field
          label="Verify command"
          hint={
            command
              ? `${command === suggested ? "Suggested by the repository's files. " : ""}Work is done only when this passes.`
              : "Such as npm test. Without one, finished work is marked as unverified."
          }
        >
          <Input
            {...LITERAL}
            value={command}
            onChange={({ target }) => onChange({ ...value, verifyCommand: target.value })}
          />
        </Field>
      )}
    </div>
  );
}
