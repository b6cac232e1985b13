// The end of a paged list.

import { Button } from "@/ui/Button";

type Paged = { hasNextPage: boolean; isFetchingNextPage: boolean; fetchNextPage: () => unknown };

type Props = { query: Paged; size?: "sm" | "md"; children?: string };

export function More({ query, size = "sm", children = "Show older" }: Props) {
  if (!query.hasNextPage) return null;
  return (
    <Button
      size={size}
      className="self-center"
      busy={query.isFetchingNextPage}
      onClick={() => query.fetchNextPage()}
    >
      {children}
    </Button>
  );
}
