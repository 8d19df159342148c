export function whyNoScreenshot(): string | null {
  if (!window.isSecureContext) return "Browsers allow screenshots only over HTTPS or on localhost.";
  return typeof navigator.mediaDevices?.getDisplayMedia === "function" ? null : "This browser cannot share its screen.";
}

/** One frame of the window or screen that the user picks; null if they pick none. */
export async function takeScreenshot(): Promise<File | null> {
  let stream: MediaStream;
  try {
    stream = await navigator.mediaDevices.getDisplayMedia({ video: true, audio: false });
  } catch (error) {
    const { name, message } = error as DOMException;
    // Chrome has one name for a dismissed picker and for a refusal by the operating system.
    if (name === "NotAllowedError" && !/system|policy/i.test(message)) return null;
    throw new Error(`The screenshot failed: ${message}. Check that the browser may record the screen.`);
  }
  try {
    const time = new Date().toTimeString().slice(0, 8).replaceAll(":", ".");
    return new File([await firstFrame(stream)], `Screenshot ${time}.png`, { type: "image/png" });
  } finally {
    for (const track of stream.getTracks()) track.stop();
  }
}

async function firstFrame(stream: MediaStream): Promise<Blob> {
  const video = Object.assign(document.createElement("video"), { srcObject: stream, muted: true, playsInline: true });
  await video.play();
  const size = { width: video.videoWidth, height: video.videoHeight };
  const canvas = Object.assign(document.createElement("canvas"), size);
  canvas.getContext("2d")?.drawImage(video, 0, 0);
  const picture = await new Promise<Blob | null>((resolve) => canvas.toBlob(resolve, "image/png"));
  if (!picture) throw new Error("The screenshot failed: the browser gave an empty picture. Try again.");
  return picture;
}
