// An image's caption stands under it.
task.editor = ({ caption, caption_prob: prob, issues }) => {
  const title = typeof prob === "number" ? `${percent(prob)} likely to describe the image` : "This caption was not checked";
  return Boolean(caption) && element("p", { className: issues.includes("caption") ? "caption doubted" : "caption", title }, caption);
};
