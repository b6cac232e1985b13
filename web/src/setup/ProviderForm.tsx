// A provider's key and address: the fields, the test, and saving. The caller supplies the form and its main button.

import { useMutation } from "@tanstack/react-query";
import { CircleCheck, PlugZap } from "lucide-react";
import { useState } from "react";
import { ApiError, api, body } from "@/api/client";
import { getOptions, queryClient } from "@/api/queries";
import type { Schemas } from "@/api/types";
import { plural } from "@/lib/format";
import { Button } from "@/ui/Button";
import { Checkbox, Field, Input } from "@/ui/Form";
import { InlineError, Notice } from "@/ui/States";
import { builtIn, modelsOf, OLLAMA, type Provider, providerLabel } from "./providers";

type Draft = { name: string; baseUrl: string; apiKey: string; local: boolean };

function draftOf({ name = "", baseUrl = "", local = false }: Partial<Provider> = {}): Draft {
  return { name, baseUrl, local, apiKey: "" };
}

/** The server's words are about what is stored and about its commands. Here the remedy is in the form. */
function reworded(error: unknown, { name, apiKey }: Draft) {
  if (!(error instanceof ApiError)) return error;
  const isAboutKey = error.code === "provider_authentication" || error.code === "missing_key";
  if (isAboutKey && apiKey) {
    const hint = "Check that it was copied whole and is still active. Nothing was stored.";
    return new ApiError(error.code, `${providerLabel(name)} refused this key.`, hint);
  }
  if (isAboutKey) return new ApiError(error.code, error.message, "Paste a valid key above.");
  if (!error.hint.includes("tugline provider")) return error;
  const hint =
    name === OLLAMA
      ? "Start it with `ollama serve`, or correct the address."
      : "Check the address, and that the server is running.";
  return new ApiError(error.code, error.message, hint);
}

/** Without `provider`, it adds one. */
export function useProviderForm(
  provider: Provider | undefined,
  all: Provider[],
  onSaved: (name: string) => void,
) {
  const [original, setOriginal] = useState(provider);
  const [draft, setDraft] = useState(draftOf(provider));
  // What was typed for one provider is never sent to another.
  if (provider?.name !== original?.name) {
    setOriginal(provider);
    setDraft(draftOf(provider));
  }
  const name = draft.name.trim();
  const params = { path: { name } };
  const change: Schemas["ProviderChange"] = {
    apiKey: draft.apiKey.trim() || undefined,
    baseUrl: draft.baseUrl.trim() === original?.baseUrl ? undefined : draft.baseUrl,
    local: draft.local === original?.local ? undefined : draft.local,
  };

  // A new `mutationKey` drops the last result, which was another provider's.
  const test = useMutation({
    mutationKey: ["test", original?.name],
    mutationFn: () => body(api.POST("/api/providers/{name}/test", { params, body: change })),
  });
  const save = useMutation({
    mutationKey: ["save", original?.name],
    mutationFn: async (needsTest: boolean) => {
      const list = needsTest ? (test.data ?? (await test.mutateAsync())) : undefined;
      if (Object.values(change).some((value) => value !== undefined)) {
        await api.PUT("/api/providers/{name}", { params, body: change });
      }
      const { queryKey } = getOptions(...modelsOf(name));
      if (list) queryClient.setQueryData(queryKey, list);
      else queryClient.removeQueries({ queryKey });
      await queryClient.invalidateQueries({ queryKey: ["/api/providers"] });
    },
    onSuccess: () => onSaved(name),
  });

  return {
    provider: original,
    draft,
    edit: (edits: Partial<Draft>) => {
      setDraft({ ...draft, ...edits });
      test.reset();
      save.reset();
    },
    isTaken: !original && save.isIdle && all.some((other) => other.name === name),
    /** A key that the server holds is not sent to another address without being given again. */
    needsKey: original?.keySource ? change.baseUrl !== undefined : Boolean(original?.needsKey),
    test,
    save,
  };
}

type ProviderForm = ReturnType<typeof useProviderForm>;

/** On a small screen, the result would be below the fold. */
function reveal(result: HTMLElement | null) {
  result?.scrollIntoView({ block: "center" });
}

export function ProviderFields({ form }: { form: ProviderForm }) {
  const { provider, draft, edit, test, save } = form;
  const known = builtIn(provider?.name ?? "");
  const [showsAddress, setShowsAddress] = useState(!provider?.needsKey);
  const plain = { spellCheck: false, autoCapitalize: "none", autoComplete: "off", readOnly: test.isPending };
  const failure = save.error ?? test.error;
  const isOnlyTheList =
    test.error instanceof ApiError &&
    !["provider_authentication", "missing_key", "invalid_input", "unreachable"].includes(test.error.code);

  const keyHint = () => {
    if (provider?.keySource && form.needsKey) return "A new address needs the key again.";
    if (provider?.keySource) return `Leave it empty to use the key from ${provider.keySource}.`;
    return `${known?.keysAt ? `Get one at ${known.keysAt}.` : "Only if the server asks for one."} It is stored encrypted.`;
  };

  return (
    <>
      {!provider && (
        <Field
          label="Name"
          hint="Lower-case letters, digits and hyphens. Its models are then called name/model."
          error={form.isTaken && "A provider has this name already."}
        >
          <Input
            {...plain}
            required
            placeholder="lab"
            ref={(input) => input?.setCustomValidity(form.isTaken ? "Choose another name." : "")}
            value={draft.name}
            onChange={({ target }) => edit({ name: target.value.toLowerCase() })}
          />
        </Field>
      )}
      {showsAddress && (
        <Field label="Address" hint={!known && "The part before /chat/completions."}>
          <Input
            {...plain}
            required
            inputMode="url"
            placeholder="http://localhost:8080/v1"
            value={draft.baseUrl}
            onChange={({ target }) => edit({ baseUrl: target.value })}
          />
        </Field>
      )}
      {(provider?.name !== OLLAMA || provider.keySource) && (
        <Field
          label="API key"
          hint={
            <>
              {keyHint()}{" "}
              {!showsAddress && (
                <button type="button" className="link" onClick={() => setShowsAddress(true)}>
                  Change the address
                </button>
              )}
            </>
          }
        >
          <Input
            {...plain}
            type="password"
            required={form.needsKey}
            value={draft.apiKey}
            onChange={({ target }) => edit({ apiKey: target.value })}
          />
        </Field>
      )}
      {!known && (
        <Checkbox
          label="It runs on my own hardware, so its models cost nothing"
          checked={draft.local}
          onChange={({ target }) => edit({ local: target.checked })}
        />
      )}
      {failure && (
        <div ref={reveal}>
          <InlineError error={reworded(failure, draft)} />
        </div>
      )}
      {isOnlyTheList && !provider?.needsKey && (
        <p className="text-ink-faint text-sm">
          Some servers do not list their models.{" "}
          <button type="button" className="link" onClick={() => save.mutate(false)}>
            Save it anyway
          </button>
        </p>
      )}
      {test.data && save.isIdle && (
        <div role="status" ref={reveal}>
          <Notice tone="green" icon={CircleCheck}>
            Connected. It lists {plural(test.data.models.length, "model")}. The test stored nothing.
          </Notice>
        </div>
      )}
    </>
  );
}

export function TestButton({ form: { test, save } }: { form: ProviderForm }) {
  return (
    <Button
      icon={PlugZap}
      busy={test.isPending && !save.isPending}
      disabled={save.isPending}
      onClick={({ currentTarget }) => {
        if (!currentTarget.form?.reportValidity()) return;
        save.reset();
        test.mutate();
      }}
    >
      Test
    </Button>
  );
}
