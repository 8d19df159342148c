export { openPalette, PALETTE_SHORTCUT, Palette } from "./Palette";
