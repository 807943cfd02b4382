//! The tokens in a binding's arguments.

use std::ffi::{OsStr, OsString};

use crate::TurnRequest;

/// A name in braces that stands for part of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Token {
    PromptFile,
    Prompt,
    Model,
    Effort,
    SchemaFile,
    ResultFile,
    WorkingDir,
}

const SPELLINGS: [(&str, Token); 7] = [
    ("{prompt_file}", Token::PromptFile),
    ("{prompt}", Token::Prompt),
    ("{model}", Token::Model),
    ("{effort}", Token::Effort),
    ("{schema_file}", Token::SchemaFile),
    ("{result_file}", Token::ResultFile),
    ("{working_dir}", Token::WorkingDir),
];

impl Token {
    /// Every token, as it is written.
    pub(crate) fn spellings() -> impl Iterator<Item = &'static str> {
        SPELLINGS.iter().map(|(spelling, _)| *spelling)
    }

    fn value<'a>(self, request: &TurnRequest<'a>) -> &'a OsStr {
        match self {
            Self::PromptFile => request.prompt_file.as_ref(),
            Self::Prompt => request.prompt.as_ref(),
            Self::Model => request.model.unwrap_or_default().as_ref(),
            Self::Effort => request.effort.unwrap_or_default().as_ref(),
            Self::SchemaFile => request.schema_file.as_ref(),
            Self::ResultFile => request.result_file.as_ref(),
            Self::WorkingDir => request.working_dir.as_ref(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Piece {
    Text(String),
    Token(Token),
}

/// Arguments, split at their tokens once, so that substituted values are never scanned for tokens.
#[derive(Clone, Debug, Default)]
pub(crate) struct Template(Vec<Vec<Piece>>);

impl Template {
    /// Fails with the first argument that looks like a token but is not one.
    pub(crate) fn parse(args: &[String]) -> Result<Self, &str> {
        match args.iter().find(|arg| is_unknown_token(arg)) {
            Some(arg) => Err(arg),
            None => Ok(Self(args.iter().map(|arg| split(arg)).collect())),
        }
    }

    pub(crate) fn has(&self, token: Token) -> bool {
        self.0.iter().flatten().any(|piece| *piece == Piece::Token(token))
    }

    /// One argument for each of the template's, whatever the values hold.
    pub(crate) fn fill(&self, request: &TurnRequest<'_>) -> Vec<OsString> {
        let join = |pieces: &Vec<Piece>| {
            let values = pieces.iter().map(|piece| match piece {
                Piece::Text(text) => text.as_ref(),
                Piece::Token(token) => token.value(request),
            });
            values.collect()
        };
        self.0.iter().map(join).collect()
    }
}

fn is_unknown_token(arg: &str) -> bool {
    let name = arg.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or_default();
    !name.is_empty()
        && name.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte))
        && Token::spellings().all(|spelling| spelling != arg)
}

fn split(arg: &str) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut taken = 0;
    for (at, _) in arg.match_indices('{') {
        let found = SPELLINGS.iter().find(|(spelling, _)| arg[at..].starts_with(spelling));
        // `${prompt}` is a variable of the user's inline script.
        if let Some((spelling, token)) = found
            && !arg[..at].ends_with('$')
        {
            pieces.extend([Piece::Text(arg[taken..at].to_owned()), Piece::Token(*token)]);
            taken = at + spelling.len();
        }
    }
    pieces.push(Piece::Text(arg[taken..].to_owned()));
    pieces
}
