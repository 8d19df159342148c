import { parse } from "./parse";

self.onmessage = ({ data }: MessageEvent<string>) => self.postMessage(parse(data));
