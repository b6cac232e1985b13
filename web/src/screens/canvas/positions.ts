// Where a canvas's cards are: as saved, as laid out, or under the pointer.

import { useMutation } from "@tanstack/react-query";
import { useMemo, useState } from "react";
import { api } from "@/api/client";
import { may } from "@/api/me";
import { getOptions, queryClient } from "@/api/queries";
import type { Schemas } from "@/api/types";
import type { Positions } from "@/graph/geometry";
import { toastError } from "@/ui/Toast";
import { place } from "./layout";

export function usePositions(canvas: Schemas["Canvas"], teamId: string | undefined) {
  // What was moved here outranks the server's copy, which a refresh may have read before the save.
  const [own, setOwn] = useState<Positions>();
  const saved = own ?? canvas.positions;
  const positions = useMemo(
    () =>
      place(
        canvas.cards.map(({ agent }) => agent),
        saved,
      ),
    [canvas.cards, saved],
  );

  const params = { query: { teamId } };
  const { mutate: save } = useMutation({
    // One at a time, so that the last move is the one kept.
    scope: { id: "positions" },
    mutationFn: (positions: Positions) => api.PUT("/api/canvas/positions", { params, body: { positions } }),
    onSuccess: (_, positions) =>
      queryClient.setQueryData(
        getOptions("/api/canvas", params).queryKey,
        (old) => old && { ...old, positions },
      ),
    onError: (error) => {
      setOwn(undefined);
      toastError(error);
    },
  });

  const replace = (all: Positions, isFinal = true) => {
    setOwn(all);
    if (isFinal && may("operator")) save(all);
  };
  return {
    positions,
    saved,
    replace,
    /** Saves every card's place, so that the others stay too when an agent is added. */
    move: (moved: Positions, isDropped: boolean) => replace({ ...positions, ...moved }, isDropped),
  };
}
