//! The part of the tour in which a service is found by its quality.

use super::tour::{Tour, off_script};
use crate::{commands::service, failure::Outcome};
use soapbox_protocol::Name;
use soapbox_protocol::registry::{Better, Catalog, CreateTask, Feature, Find, RegisterService};

/// Each siren's name, the seconds that it takes to sound, and how far it is heard.
const SIRENS: [(&str, f64, f64); 3] = [("harbour-horn", 3., 1.5), ("hill-tower", 12., 9.), ("lighthouse", 25., 14.)];

impl Tour<'_> {
    pub(super) async fn discover(&mut self) -> Outcome {
        let catalog = Catalog::from(self.admin.clone());
        let (task, delay, reach): (Name, Name, Name) = ("siren".parse()?, "delay_s".parse()?, "reach_km".parse()?);

        self.step("A warning needs a siren. Three register, and are scored from 1 to 5 on each feature.").await?;
        let mut create = CreateTask::new(task.clone());
        create.features = vec![
            Feature::new(delay.clone(), [5., 15., 20., 60.], Better::Lower),
            Feature::new(reach.clone(), [1., 4., 8., 12.], Better::Higher),
        ];
        self.admin.call(&create).await?;
        for (name, seconds, kilometres) in SIRENS {
            let mut siren = RegisterService::new(name.parse()?);
            (siren.task, siren.endpoint) = (Some(task.clone()), Some(format!("https://{name}.example/siren")));
            siren.values = [(delay.clone(), seconds), (reach.clone(), kilometres)].into();
            let scores = catalog.register(&siren).await?.scores;
            let [quick, far] = [&delay, &reach].map(|feature| scores.get(feature).copied().unwrap_or_default());
            self.say(format!("{name:<12} sounds in {seconds} s (score {quick}), and reaches {kilometres} km ({far})"))?;
        }

        self.step("The coastguard asks for those that score at least 4 on reach, and gets the best first.").await?;
        let mut wanted = Find::new(task);
        wanted.at_least.insert(reach, 4);
        self.out.line("")?;
        service::ranked_table(self.out, &catalog.find(&wanted).await?.services)?;
        wanted.at_least.insert(delay, 5);
        let nearest = catalog.find(&wanted).await?.nearest.ok_or_else(|| off_script("a siren was best at both"))?;
        self.out.line("")?;
        self.say(format!("With a 5 on delay too, none fits: {nearest}."))
    }
}
