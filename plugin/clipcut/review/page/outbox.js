// Answers wait here, each with its own question, until the server has them on disk.
const RETRY_MILLISECONDS = 1500;
const outbox = { waiting: recall(sessionStorage, "outbox", []), sending: null, problem: null, retry: null };

function post(question, answers) {
  outbox.waiting.push({ question, answers });
  keep(sessionStorage, "outbox", outbox.waiting);
  sendAndRefresh();
}

async function sendAndRefresh() {
  do await sendWaiting(); while (outbox.waiting.length && !outbox.problem);
  if (!outbox.problem) await refresh();
}

// Ends when every answer is saved, or when one must wait; `outbox.problem` then says why.
function sendWaiting() {
  outbox.sending ??= sendInOrder().finally(() => (outbox.sending = null));
  return outbox.sending;
}

async function sendInOrder() {
  clearTimeout(outbox.retry);
  let problem = null;
  while (outbox.waiting.length && !problem) {
    try {
      await send("answer", outbox.waiting[0]);
    } catch (error) {
      if (error.isRefusal) toast(`An answer was not saved. ${error.message}`);
      else problem = error.message;
    }
    if (!problem) outbox.waiting.shift();
    keep(sessionStorage, "outbox", outbox.waiting);
  }
  outbox.problem = problem;
  if (problem) outbox.retry = setTimeout(sendAndRefresh, RETRY_MILLISECONDS);
  showNotices();
}

window.onbeforeunload = (event) => void (outbox.waiting.length && event.preventDefault());
