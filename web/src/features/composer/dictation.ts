import { useEffect, useRef, useState } from "react";

// The part of the Web Speech API that is used; TypeScript's own library lacks it.
interface Recognition {
  continuous: boolean;
  interimResults: boolean;
  lang: string;
  onresult: ((event: { results: ArrayLike<ArrayLike<{ transcript: string }>> }) => void) | null;
  onerror: ((event: { error: string }) => void) | null;
  onend: (() => void) | null;
  start(): void;
  stop(): void;
  abort(): void;
}

type WithSpeech = Partial<Record<"SpeechRecognition" | "webkitSpeechRecognition", new () => Recognition>>;

const CAUSES: Record<string, string> = {
  "not-allowed": "The microphone is blocked for this page. Allow it in the browser's site settings.",
  "service-not-allowed": "This browser does not allow its speech service here.",
  "audio-capture": "No microphone was found. Connect one and try again.",
  "no-speech": "Nothing was heard. Check the microphone and try again.",
  network: "The browser could not reach its speech service, which needs the internet.",
  "language-not-supported": "The browser's speech service does not know your browser's language.",
};

function recognitionClass() {
  const speech = window as WithSpeech;
  return speech.SpeechRecognition ?? speech.webkitSpeechRecognition;
}

function whyUnavailable(): string | null {
  if (!recognitionClass()) return "This browser has no speech recognition. Chrome, Edge and Safari have it.";
  return window.isSecureContext ? null : "Browsers allow voice input only over HTTPS or on localhost.";
}

function joinWords(pieces: string[]): string {
  return pieces.reduce((all, piece) => (/\S$/.test(all) && /^\S/.test(piece) ? `${all} ${piece}` : all + piece), "");
}

/** What is heard is added to the text that was there when listening began. */
export function useDictation(onText: (text: string) => void, onProblem: (message: string) => void) {
  const [listening, setListening] = useState(false);
  const active = useRef<Recognition | null>(null);

  useEffect(() => () => discard(active.current), []);

  function start(before: string) {
    const Speech = recognitionClass();
    const unavailable = whyUnavailable();
    if (!Speech || unavailable) return onProblem(unavailable ?? "");
    const recognition = Object.assign(new Speech(), { continuous: true, interimResults: true });
    recognition.lang = navigator.language;
    recognition.onresult = ({ results }) =>
      onText(joinWords([before, ...Array.from(results, (result) => result[0]?.transcript ?? "")]));
    recognition.onerror = ({ error }) => {
      if (error !== "aborted") onProblem(CAUSES[error] ?? `Voice input failed (${error}).`);
    };
    recognition.onend = cancel;
    active.current = recognition;
    setListening(true);
    recognition.start();
  }

  /** Drops what has not been heard yet, so that it cannot overwrite typing or refill a sent message. */
  function cancel() {
    discard(active.current);
    active.current = null;
    setListening(false);
  }

  return { listening, unavailable: whyUnavailable(), start, finish: () => active.current?.stop(), cancel };
}

function discard(recognition: Recognition | null) {
  if (recognition) Object.assign(recognition, { onresult: null, onerror: null, onend: null }).abort();
}
