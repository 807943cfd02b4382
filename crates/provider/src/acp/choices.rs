//! Choosing a session's mode, model and effort from what the agent offers.

use agent_client_protocol_schema::v1::{
    AGENT_METHOD_NAMES as METHODS, SessionConfigKind, SessionConfigOption,
    SessionConfigOptionCategory as Kind, SessionConfigSelectOptions, SessionConfigValueId,
    SessionId, SessionModeState, SetSessionConfigOptionRequest, SetSessionModeRequest,
};
use ralph_model::text;
use serde_json::{Value, json};

use super::rpc;
use crate::decode::Fields;

/// The mode in which an agent asks before it changes anything, for those that have modes.
pub(super) const ASKING_MODE: &str = "default";

/// How many of the values on offer a message names.
const MAX_NAMED: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Setting {
    Mode,
    Model,
    Effort,
}

impl Setting {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Mode => "mode",
            Self::Model => "model",
            Self::Effort => "effort",
        }
    }
}

/// The values that an agent offers for one setting.
pub(super) struct Offer {
    setting: Setting,
    /// Its id among the session's options. Without one, it has a method of its own.
    option: Option<String>,
    current: String,
    /// The id and the name of each.
    values: Vec<(String, String)>,
}

#[derive(Default)]
pub(super) struct Offers(Vec<Offer>);

impl Offers {
    /// Takes in what the answer to `session/new`, or to a choice, offers.
    pub(super) fn update(&mut self, answer: &Value) {
        // Each list of options is whole: another model may have no effort to choose.
        if answer["configOptions"].is_array() {
            self.0.retain(|offer| offer.option.is_none());
        }
        let options = answer.list("configOptions").iter().filter_map(rpc::read);
        let offers = options.filter_map(of_option).chain(of_modes(answer)).chain(of_models(answer));
        self.0.splice(..0, offers);
    }

    pub(super) fn get(&self, setting: Setting) -> Option<&Offer> {
        self.0.iter().find(|offer| offer.setting == setting)
    }
}

impl Offer {
    /// The id of the value that has `wanted` as its id or its name.
    pub(super) fn find(&self, wanted: &str) -> Option<&str> {
        let by_id = self.values.iter().find(|(id, _)| id == wanted);
        let loosely = |(id, name): &&(String, String)| {
            id.eq_ignore_ascii_case(wanted) || name.eq_ignore_ascii_case(wanted)
        };
        by_id.or_else(|| self.values.iter().find(loosely)).map(|(id, _)| id.as_str())
    }

    pub(super) fn current(&self) -> &str {
        &self.current
    }

    /// The method and the parameters of the request that chooses `value`.
    pub(super) fn request(&self, session: &SessionId, value: &str) -> (&'static str, Value) {
        let (session, value) = (session.clone(), value.to_owned());
        match (self.option.clone(), self.setting) {
            (Some(option), _) => {
                let value = SessionConfigValueId::new(value);
                let params = SetSessionConfigOptionRequest::new(session, option, value);
                (METHODS.session_set_config_option, json!(params))
            }
            (None, Setting::Mode) => {
                (METHODS.session_set_mode, json!(SetSessionModeRequest::new(session, value)))
            }
            // The protocol has dropped this method, but Gemini has no other.
            (None, _) => ("session/set_model", json!({ "sessionId": session, "modelId": value })),
        }
    }

    /// The first of its values, for a message.
    pub(super) fn describe(&self) -> String {
        let ids = self.values.iter().take(MAX_NAMED).map(|(id, _)| text::one_line(id, 60));
        let more = if self.values.len() > MAX_NAMED { ", …" } else { "" };
        format!("{}{more}", ids.collect::<Vec<_>>().join(", "))
    }
}

fn of_option(option: SessionConfigOption) -> Option<Offer> {
    let setting = match (&option.category, &*option.id.0) {
        (Some(Kind::Mode), _) | (None, "mode") => Setting::Mode,
        (Some(Kind::Model), _) | (None, "model") => Setting::Model,
        (Some(Kind::ThoughtLevel), _) | (_, "effort" | "reasoning_effort") => Setting::Effort,
        _ => return None,
    };
    let SessionConfigKind::Select(select) = option.kind else { return None };
    let values = match select.options {
        SessionConfigSelectOptions::Ungrouped(values) => values,
        SessionConfigSelectOptions::Grouped(groups) => {
            groups.into_iter().flat_map(|group| group.options).collect()
        }
        _ => return None,
    };
    Some(Offer {
        setting,
        option: Some(option.id.to_string()),
        current: select.current_value.to_string(),
        values: values.into_iter().map(|it| (it.value.to_string(), it.name)).collect(),
    })
}

fn of_modes(answer: &Value) -> Option<Offer> {
    let modes: SessionModeState = rpc::read(&answer["modes"])?;
    Some(Offer {
        setting: Setting::Mode,
        option: None,
        current: modes.current_mode_id.to_string(),
        values: modes.available_modes.into_iter().map(|it| (it.id.to_string(), it.name)).collect(),
    })
}

fn of_models(answer: &Value) -> Option<Offer> {
    let models = answer.get("models").filter(|models| models.is_object())?;
    let value = |model: &Value| (model.text("modelId").to_owned(), model.text("name").to_owned());
    Some(Offer {
        setting: Setting::Model,
        option: None,
        current: models.text("currentModelId").to_owned(),
        values: models.list("availableModels").iter().map(value).collect(),
    })
}
