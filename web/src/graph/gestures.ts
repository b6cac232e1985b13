// How every graph answers the pointer. Its keys are left to the page.

export const GESTURES = {
  zoomOnDoubleClick: false,
  selectNodesOnDrag: false,
  nodeDragThreshold: 3,
  deleteKeyCode: null,
  selectionKeyCode: null,
  multiSelectionKeyCode: null,
  panActivationKeyCode: null,
  maxZoom: 1.5,
} as const;
