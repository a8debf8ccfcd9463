//! GitHub's GraphQL, through which `gh` does most of its work.
//!
//! A mutation names what it changes by an opaque id. So the ids of the remotes, and of their pull
//! requests and issues, are learned from the replies to the queries that come before it.

use graphql_parser::query::{
    self as ast, Definition, OperationDefinition, Selection, SelectionSet,
};
use guard_text::is_listed;
use serde_json::Value;

use super::{BEYOND_WORK, ELSEWHERE, Scopes};

const MUTATIONS: &str = "createPullRequest updatePullRequest closePullRequest reopenPullRequest \
    markPullRequestReadyForReview convertPullRequestToDraft updatePullRequestBranch requestReviews requestReviewsByLogin \
    addPullRequestReview submitPullRequestReview addPullRequestReviewThread addPullRequestReviewThreadReply \
    resolveReviewThread unresolveReviewThread createIssue updateIssue closeIssue reopenIssue createLinkedBranch \
    addComment updateIssueComment addLabelsToLabelable removeLabelsFromLabelable addAssigneesToAssignable \
    removeAssigneesFromAssignable replaceActorsForAssignable";
/// The inputs that say what one of those changes.
const TARGETS: &str = "id repositoryId pullRequestId issueId subjectId labelableId assignableId threadId \
    pullRequestReviewId pullRequestReviewThreadId parentIssueId";
/// The fields that lead from a repository to things of its own, and to no other's.
const INWARD: &str = "issue issues pullRequest pullRequests issueOrPullRequest nodes edges node comments reviews \
    reviewThreads pullRequestReview";
/// How many selections are looked at. Fragments can repeat each other without end.
const MAX_SELECTIONS: usize = 20_000;
const MAX_DEPTH: usize = 64;
const UNREADABLE: &str = "This GraphQL request cannot be read, so what it changes is not known.";

/// A field that is asked for, with its fragments spread and its variables filled in.
struct Field {
    /// In the reply.
    key: String,
    name: String,
    arguments: Value,
    inner: Vec<Field>,
}

pub struct Operation {
    /// As it is to be sent, so that the host reads it as it was read here.
    pub body: Vec<u8>,
    is_mutation: bool,
    fields: Vec<Field>,
}

struct Reader<'a> {
    definitions: &'a [Definition<'a, &'a str>],
    variables: &'a Value,
    left: usize,
}

impl<'a> Reader<'a> {
    fn fields(&mut self, set: &'a SelectionSet<'a, &'a str>, depth: usize) -> Option<Vec<Field>> {
        let mut all = Vec::new();
        for selection in &set.items {
            self.left = self.left.checked_sub(1).filter(|_| depth < MAX_DEPTH)?;
            match selection {
                Selection::Field(field) => all.push(Field {
                    key: field.alias.unwrap_or(field.name).into(),
                    name: field.name.into(),
                    arguments: self.object(field.arguments.iter().map(|it| (&it.0, &it.1)))?,
                    inner: self.fields(&field.selection_set, depth + 1)?,
                }),
                Selection::InlineFragment(it) => {
                    all.extend(self.fields(&it.selection_set, depth + 1)?)
                }
                Selection::FragmentSpread(spread) => {
                    for definition in self.definitions {
                        if let Definition::Fragment(it) = definition
                            && it.name == spread.fragment_name
                        {
                            all.extend(self.fields(&it.selection_set, depth + 1)?);
                        }
                    }
                }
            }
        }
        // Where two fields share a key, which of them the reply has is not known.
        let clashes = |one: &Field| {
            all.iter().any(|it| {
                it.key == one.key && (&it.name, &it.arguments) != (&one.name, &one.arguments)
            })
        };
        (all.len() < 1000 && !all.iter().any(clashes)).then_some(all)
    }

    fn object<'b>(
        &self,
        entries: impl Iterator<Item = (&'b &'a str, &'b ast::Value<'a, &'a str>)>,
    ) -> Option<Value>
    where
        'a: 'b,
    {
        let mut object = serde_json::Map::new();
        for (name, value) in entries {
            let value = match value {
                ast::Value::Variable(name) => self.variables[*name].clone(),
                ast::Value::String(text) => text.clone().into(),
                ast::Value::Object(entries) => self.object(entries.iter())?,
                ast::Value::Null => Value::Null,
                _ => true.into(),
            };
            object.insert((*name).into(), value).is_none().then_some(())?;
        }
        Some(object.into())
    }
}

impl Operation {
    /// The error is why it is a question.
    pub fn read(body: &[u8]) -> Result<Self, &'static str> {
        let read = || {
            let request: Value = serde_json::from_slice(body).ok()?;
            let document = ast::parse_query::<&str>(request["query"].as_str()?).ok()?;
            let mut operations = document
                .definitions
                .iter()
                .filter_map(|it| if let Definition::Operation(it) = it { Some(it) } else { None });
            let (is_mutation, set, declared) =
                match operations.next().filter(|_| operations.next().is_none())? {
                    OperationDefinition::SelectionSet(set) => (false, set, &[][..]),
                    OperationDefinition::Query(it) => {
                        (false, &it.selection_set, &it.variable_definitions[..])
                    }
                    OperationDefinition::Mutation(it) => {
                        (true, &it.selection_set, &it.variable_definitions[..])
                    }
                    OperationDefinition::Subscription(_) => return None,
                };
            (!is_mutation || declared.iter().all(|it| it.default_value.is_none())).then_some(())?;
            let mut reader = Reader {
                definitions: &document.definitions,
                variables: &request["variables"],
                left: MAX_SELECTIONS,
            };
            // A query changes nothing, even if nothing can be learned from it.
            let fields = reader.fields(set, 0).or((!is_mutation).then(Vec::new))?;
            Some(Self { body: serde_json::to_vec(&request).ok()?, is_mutation, fields })
        };
        read().ok_or(UNREADABLE)
    }
}

impl Scopes {
    /// Why an operation is a question, if it is.
    pub fn objection(&self, operation: &Operation) -> Option<&'static str> {
        let ids = self.ids.lock().unwrap();
        operation.fields.iter().filter(|_| operation.is_mutation).find_map(|field| {
            let inputs = field.arguments["input"].as_object().into_iter().flatten();
            let mut targets =
                inputs.filter(|it| is_listed(TARGETS, it.0) && !it.1.is_null()).peekable();
            let is_own = targets.peek().is_some()
                && targets.all(|it| it.1.as_str().is_some_and(|it| ids.contains(it)));
            if is_listed(MUTATIONS, &field.name) {
                (!is_own).then_some(ELSEWHERE)
            } else {
                Some(BEYOND_WORK)
            }
        })
    }

    /// Takes the ids of the remotes' own things from a reply.
    pub fn learn(&self, host: &str, operation: &Operation, reply: &[u8]) {
        fn collect(fields: &[Field], value: &Value, ids: &mut Vec<String>) {
            for (field, value) in value
                .as_array()
                .map_or(std::slice::from_ref(value), |it| it)
                .iter()
                .flat_map(|it| fields.iter().map(move |field| (field, &it[&field.key])))
            {
                match value.as_str() {
                    Some(id) if field.name == "id" => ids.push(id.into()),
                    _ if is_listed(INWARD, &field.name) => collect(&field.inner, value, ids),
                    _ => {}
                }
            }
        }
        let (reply, mut ids) =
            (serde_json::from_slice::<Value>(reply).unwrap_or_default(), Vec::new());
        let is_work = operation.is_mutation && self.objection(operation).is_none();
        for field in &operation.fields {
            let names = ["owner", "name"]
                .map(|it| field.arguments[it].as_str().unwrap_or_default().to_lowercase());
            let is_remote = field.name == "repository"
                && self.remotes.beneath(host, &names.each_ref().map(String::as_str)) == Some(&[]);
            let is_known = field.name == "node"
                && field.arguments["id"]
                    .as_str()
                    .is_some_and(|it| self.ids.lock().unwrap().contains(it));
            if is_work || !operation.is_mutation && (is_remote || is_known) {
                collect(&field.inner, &reply["data"][&field.key], &mut ids);
            }
        }
        self.ids.lock().unwrap().extend(ids);
    }
}
