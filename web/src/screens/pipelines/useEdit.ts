import { useNavigate } from "@tanstack/react-router";
import type { Schemas } from "@/api/types";

/** Gives a function that opens a new pipeline in the editor. */
export function useEdit() {
  const navigate = useNavigate();
  return ({ pipeline }: Schemas["OnePipeline"]) =>
    navigate({ to: "/pipelines/$pipelineId", params: { pipelineId: pipeline.id } });
}
