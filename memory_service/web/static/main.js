// Starts the page, and switches between its two views.

import { acceptQuestions } from "#conversation";
import { refresh } from "#documents";
import { byId } from "#dom";
import { acceptFiles } from "#uploads";
import { offerExport } from "#versions";
import { buildWorkbench } from "#workbench";

function showView() {
  const chosen = location.hash === "#workbench" ? "#workbench" : "#ask";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === chosen ? "page" : null;
    document.querySelector(`${link.hash}-view`).hidden = link.hash !== chosen;
  }
}

addEventListener("hashchange", showView);
addEventListener("keydown", (event) => {
  const isTyping = event.target.matches(
    "textarea, select, input:not([type=checkbox], [type=radio], [type=file])",
  );
  if (event.key !== "/" || event.ctrlKey || event.metaKey || isTyping) return;
  event.preventDefault();
  location.hash = "ask";
  showView();
  byId("question").focus();
});

showView();
acceptFiles();
offerExport();
acceptQuestions();
buildWorkbench();
refresh();
