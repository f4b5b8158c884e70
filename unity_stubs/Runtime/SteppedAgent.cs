using Unity.MLAgents;

namespace Sparring
{
    /// <summary>
    /// An agent that is called just before each Academy step. FixedUpdate would not do: Unity may run it before
    /// or after that step, and a subclass's own would hide it.
    /// </summary>
    public abstract class SteppedAgent : Agent
    {
        /// <summary>Runs after the last physics step, and before this step's observations.</summary>
        protected abstract void BeforeStep();

        /// <inheritdoc/>
        protected override void OnEnable()
        {
            base.OnEnable();
            Academy.Instance.AgentPreStep += OnPreStep;
        }

        /// <inheritdoc/>
        protected override void OnDisable()
        {
            if (Academy.IsInitialized) Academy.Instance.AgentPreStep -= OnPreStep;
            base.OnDisable();
        }

        void OnPreStep(int academyStep) => BeforeStep();
    }
}
