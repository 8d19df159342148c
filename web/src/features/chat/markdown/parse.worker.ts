import { parse, type Source } from "./parse";

self.onmessage = ({ data }: MessageEvent<Source>) => self.postMessage(parse(data));
