//! The report as one HTML page that needs no other file and runs no script.

use super::Report;
use super::summary::Table;
use anyhow::Result;
use maud::{DOCTYPE, Markup, PreEscaped, html};

const ARMS: [(&str, &str); 4] = [
    (
        "polling",
        "Each subscriber asks each provider at an interval. There is no broker and no acknowledgement, so the time runs \
         from the provider having the message to the last subscriber having it.",
    ),
    (
        "pull",
        "The broker stores and delivers a notice. Each subscriber fetches the message from the provider, then \
         acknowledges. Nobody checks the message against its contract or stores it.",
    ),
    ("push", "The broker checks the message against its contract, stores it, and calls each subscriber with it."),
    (
        "hybrid",
        "Push for small messages, and a notice for large ones. Over NATS the subscriber then fetches from the broker; \
         over SOAP, from the provider. It always fetches.",
    ),
];

impl Report {
    /// The page.
    pub fn page(&self) -> Result<String> {
        let (scenarios, machine) = (&self.settings.scenarios, &self.machine);
        let charts = scenarios.iter().map(|scenario| self.chart(scenario)).collect::<Result<Vec<_>>>()?;
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { "Pull against push: " (self.contract) }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    h1 { "Pull against push" }
                    p.note {
                        (self.conditions()) " Measured on " (machine.cores) " cores, with nats-server " (machine.nats) "."
                    }
                    @if !machine.optimised { p.warning { "This was a debug build, so the times mean little." } }
                    ul.findings { @for finding in self.findings() { li { (finding) } } }

                    h2 { "From the broker's receipt to the last acknowledgement" }
                    @for (scenario, chart) in scenarios.iter().zip(&charts) {
                        section {
                            div.wide role="img" aria-label=(scenario.title()) { (PreEscaped(chart)) }
                            @for transport in &self.settings.transports {
                                details {
                                    summary { "The numbers over " (transport.name()) }
                                    (table(&self.times(scenario, *transport)))
                                }
                            }
                        }
                    }

                    h2 { "At the provider" }
                    (table(&self.provider_work()))

                    @if let Some(costs) = self.costs() {
                        h2 { "The cost model" }
                        p {
                            "Numnonda and Poonsuph's steps add up to a cost for each message, one for each delivery and "
                            "one for each KiB delivered. The fixed part is an addition, for the steps that overlap."
                        }
                        (table(&costs))
                    }

                    h2 { "The arms" }
                    p {
                        "In a round every publisher sends one message at the same moment. Every second publisher also "
                        "subscribes. The arms take turns in a shuffled order, and all parties share one machine."
                    }
                    dl { @for (name, words) in ARMS { dt { (name) } dd { (words) } } }
                }
            }
        };
        Ok(page.into_string())
    }
}

fn table(table: &Table) -> Markup {
    let is_grouped = |row: &[String]| !row[0].is_empty() && table.rows.iter().any(|row| row[0].is_empty());
    html! {
        div.wide {
            table {
                caption { (table.title) }
                thead { tr {
                    @for (column, heading) in table.headings.iter().enumerate() {
                        th.label[column < table.labels] scope="col" { (heading) }
                    }
                } }
                tbody { @for row in &table.rows {
                    tr.group[is_grouped(row)] {
                        @for (column, cell) in row.iter().enumerate() { td.label[column < table.labels] { (cell) } }
                    }
                } }
            }
        }
    }
}
