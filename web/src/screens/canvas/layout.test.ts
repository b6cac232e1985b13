import { expect, test } from "vitest";
import { bounds, CARD, type Positions } from "@/graph/geometry";
import { autoLayout, type Member, place } from "./layout";

const team = (teamId: string, size: number): Member[] =>
  Array.from({ length: size }, (_, index) => ({
    id: `${teamId}.${index}`,
    teamId,
    role: index ? "specialist" : "leader",
  }));
const office = (sizes: number[]) => sizes.flatMap((size, index) => team(String(index), size));
const coordinator: Member = { id: "top", role: "coordinator" };

function overlaps(positions: Positions) {
  const points = Object.values(positions);
  return points.filter((one, index) =>
    points
      .slice(0, index)
      .some((other) => Math.abs(one.x - other.x) < CARD.width && Math.abs(one.y - other.y) < CARD.height),
  );
}

test.each([
  ["one team", [200]],
  ["even teams", Array(20).fill(10)],
  ["pairs", Array(100).fill(2)],
  ["uneven teams", [90, 1, 2, 40, 7, 30, 5, 25]],
])("200 agents in %s fit a window's shape, apart and under the coordinator", (_, sizes) => {
  const positions = autoLayout([...office(sizes), coordinator]);
  const { y, width, height } = bounds(Object.values(positions));
  expect(Object.keys(positions)).toHaveLength(201);
  expect(overlaps(positions)).toEqual([]);
  expect(positions.top?.y).toBe(y);
  expect(width / height).toBeGreaterThan(0.8);
  expect(width / height).toBeLessThan(2.4);
});

test("newcomers move nobody whose place is saved, and cover nobody", () => {
  const saved = { ...autoLayout(office([4, 3])), "0.1": { x: -700, y: 90 } };
  const positions = place([...office([12, 5, 6]), coordinator], { ...saved, gone: { x: 0, y: 0 } });
  expect(positions).toMatchObject(saved);
  expect(Object.keys(positions)).toHaveLength(24);
  expect(overlaps(positions)).toEqual([]);
});
