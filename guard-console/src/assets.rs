//! The page's files, which are in the binary just as they are written.

use axum::Router;
use axum::routing::get;

macro_rules! assets {
    ($($name:literal)*) => {
        [$((concat!("/assets/", $name), include_str!(concat!("../page/assets/", $name)))),*]
    };
}

pub fn routes() -> Router {
    let all = assets!(
        "api.js" "changes.js" "charts.js" "dom.js" "icon.svg" "inherited.js" "lists.js" "main.js" "overview.js" "parts.js" "policy.js"
        "questions.js" "rule-form.js" "run.js" "saving.js" "steps.js" "stream.js" "trials.js"
        "charts.css" "controls.css" "narrow.css" "pages.css" "style.css"
    );
    let page = ("/", include_str!("../page/index.html"));
    all.into_iter().chain([page]).fold(Router::new(), |router, (path, text)| {
        let kind = match path.rsplit('.').next() {
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/html; charset=utf-8",
        };
        router.route(path, get(move || async move { ([("content-type", kind)], text) }))
    })
}
