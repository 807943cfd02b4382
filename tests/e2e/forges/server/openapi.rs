//! Holding exchanges with the GitHub stand-in against GitHub's published OpenAPI description.
//!
//! A request must be whole. An answer may lack fields, as the stand-in gives only those that Ralph
//! reads, but each that it has must be described, with that type.

use super::http::{Request, Response};
use crate::support::Value;

pub struct Description(Value);

impl Description {
    pub fn load() -> Self {
        let path = std::env::var_os("RALPH_CONTRACT_OPENAPI")
            .expect("the description: run this with `cargo xtask contract`");
        Self(serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap())
    }

    /// The id of the exchange's operation, or else what is wrong with the exchange.
    pub fn check(&self, request: &Request, response: &Response) -> Result<String, String> {
        let path: Vec<&str> = request.path().trim_start_matches("/api/v3").split('/').collect();
        let fits = |template: &str| {
            template.split('/').count() == path.len()
                && template.split('/').zip(&path).all(|(a, b)| a == *b || a.starts_with('{'))
        };
        let paths = self.0["paths"].as_object().unwrap().iter().filter(|it| fits(it.0));
        let operations =
            paths.filter_map(|(name, it)| Some((name, it.get(request.method.to_lowercase())?)));
        let (_, operation) =
            operations.min_by_key(|it| it.0.matches('{').count()).ok_or("no such operation")?;

        let parameters: Vec<_> = operation["parameters"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|it| self.resolve(it))
            .collect();
        for (name, text) in request.query() {
            let parameter = parameters.iter().find(|it| it["name"] == name && it["in"] == "query");
            let value = text.parse::<u64>().map_or(text.into(), Value::from);
            self.fit(&parameter.ok_or(format!("no parameter {name}"))?["schema"], &value, true)?;
        }
        let schema = |it: &Value| self.resolve(it)["content"]["application/json"]["schema"].clone();
        if !request.body.is_null() {
            self.fit(&schema(&operation["requestBody"]), &request.body, true)?;
        }
        let status = response.status.to_string();
        let described = operation["responses"].get(&status).ok_or(format!("no status {status}"))?;
        if !response.body.is_empty() {
            self.fit(&schema(described), &response.value(), false)?;
        }
        Ok(operation["operationId"].as_str().unwrap().to_owned())
    }

    fn resolve<'a>(&'a self, schema: &'a Value) -> &'a Value {
        match schema["$ref"].as_str() {
            Some(pointer) => self.resolve(self.0.pointer(&pointer[1..]).unwrap()),
            None => schema,
        }
    }

    fn fit(&self, schema: &Value, value: &Value, is_whole: bool) -> Result<(), String> {
        let schema = self.resolve(schema);
        let many = |key| schema[key].as_array().into_iter().flatten();
        let kind = match value {
            Value::Null => {
                return if schema["nullable"] == true {
                    Ok(())
                } else {
                    Err("it may not be null".into())
                };
            }
            Value::Bool(_) => "boolean",
            Value::Number(_) => "integer",
            Value::String(_) => "string",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
        };
        let mut alternatives = many("oneOf").chain(many("anyOf")).chain(many("allOf")).peekable();
        if alternatives.peek().is_some() {
            let fits = alternatives.any(|it| self.fit(it, value, is_whole).is_ok());
            return if fits { Ok(()) } else { Err(format!("{value} fits no alternative")) };
        } else if schema["type"] != kind
            || schema.get("enum").is_some() && many("enum").all(|it| it != value)
        {
            return Err(format!("{value} is no {} of {}", schema["type"], schema["enum"]));
        } else if let Some(name) =
            many("required").find(|it| is_whole && value.get(it.as_str().unwrap()).is_none())
        {
            return Err(format!("it lacks {name}"));
        }
        for item in value.as_array().into_iter().flatten() {
            self.fit(&schema["items"], item, is_whole)?;
        }
        for (name, field) in value.as_object().into_iter().flatten() {
            let described = schema["properties"].get(name).ok_or(format!("no field {name}"))?;
            self.fit(described, field, is_whole).map_err(|why| format!("{name}: {why}"))?;
        }
        Ok(())
    }
}
